// The buttons beside advice. The server chooses them, in remedies.go.

import { call, problemOf } from './api.js';
import { button, toast, whileBusy } from './dom.js';
import { enter, leave } from './enter.js';
import { copyInvite } from './invite.js';
import { openRenaming } from './manage.js';
import { allow } from './ports.js';
import { openProfile } from './profiles.js';
import { inRoom, showFailure, state } from './state.js';

/** @type {Record<string, (remedy: api.Remedy, about: About) => unknown>} */
const actions = {
  start: () => call('start', {}),
  admit: () => call('admit', {}),
  allow: ({ value = '' }) => allow(value),
  unblock: ({ value }) => call('unblock', { name: value }).then(({ programs }) => toast(`Members can now reach ${programs.join(' and ')}.`)),
  set: ({ key = '', value = '' }, { failed, profile }) =>
    inRoom() || failed || state.view.failure
      ? enter({ ...(inRoom() && !failed ? { amend: true } : { again: true }), settings: { [key]: value } })
      : openProfile(profile || 'default'), // there is no join to repeat
  reconnect: () => enter({ amend: true, settings: {} }),
  host: () => enter({ hosting: {} }),
  join: () => (location.hash = 'home'),
  profiles: (_, { profile }) => openProfile(profile || 'default'),
  invite: copyInvite,
  rename: openRenaming,
  leave,
};

/**
 * @typedef {object} About What the advice is about, if not the present room.
 * @property {boolean} [failed] The join that has failed.
 * @property {string} [profile] The profile that was used.
 * @property {() => unknown} [applied] Called after a remedy.
 */

/** @param {api.Remedy[]} remedies @param {About} [about] */
export function remedyButtons(remedies, about = {}) {
  return remedies.map((remedy) => {
    const apply = async () => {
      try {
        await actions[remedy.action](remedy, about);
        about.applied?.();
      } catch (error) {
        showFailure(`“${remedy.label}” did not work`, problemOf(error));
      }
    };
    const control = button(remedy.label, () => whileBusy(control, apply), { className: 'primary' });
    return control;
  });
}
