// What the screens share, and the failure that is shown above them.

import { call, problemOf } from './api.js';
import { alarm, button, byID, fill } from './dom.js';

export const state = {
  /** @type {Partial<api.View>} */
  view: {},
  /** @type {api.Setup} */
  setup: { version: '', fields: [], can_start: false, can_admit: false, name: '', relay: '' },
  /** @type {api.Profile[]} */
  profiles: [],
  /** Set while a form waits for its join, whose failure it will show itself. */
  formWaits: false,
};

/** It sends "view" for each new view, and "settings" when the profiles have been read. */
export const changes = new EventTarget();

export async function loadSettings() {
  state.setup = await call('setup', {});
  state.profiles = await call('profiles', {}).catch((error) => {
    showFailure('The profiles cannot be read', problemOf(error));
    return [];
  });
  changes.dispatchEvent(new Event('settings'));
}

export const inRoom = () => (state.view.status?.state ?? 'disconnected') !== 'disconnected';

/** Reports whether others depend on a relay that runs on this PC. */
export const leavingStrands = () => Boolean(state.view.status?.relay?.embedded && state.view.status.peers.length > 0);

/** Says what leaving the present room means, or nothing outside one. */
export function costOfLeaving() {
  if (!inRoom()) return '';
  const room = state.view.status?.room;
  return `You will leave ${room ? `room ${room}` : 'the room that is being joined'}.${leavingStrands() ? ' Its relay is on this PC, so the others may lose it too.' : ''}`;
}

/** Reports whether there are others in the room, and none of them answers. @param {api.Status} status */
export const nobodyAnswers = ({ peers }) => peers.length > 0 && peers.every(({ reachable }) => reachable === false);

/** For what went wrong in this tab alone. It goes when this PC changes rooms. @param {string} title @param {api.Error} problem @param {import('./dom.js').Child[]} actions */
export function showFailure(title, problem, ...actions) {
  const dismiss = () => {
    clearFailure();
    focusHeading();
  };
  clearFailure();
  fill(byID('failure'), alarm(title, problem.message, ...actions, button('Dismiss', dismiss)));
  scrollTo(0, 0);
}

export const clearFailure = () => fill(byID('failure'));

export function focusHeading() {
  /** @type {?HTMLElement} */ (document.querySelector('section:not([hidden]) h1'))?.focus({ preventScroll: true });
}
