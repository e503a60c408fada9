// Why this PC is not in the room that was asked for. Every tab shows the same.

import { call, problemOf } from './api.js';
import { alarm, button, byID, fill, inputByID } from './dom.js';
import { enter, failureTitle, openHosting, openJoining, openReturning } from './enter.js';
import { remedyButtons } from './remedies.js';
import { changes, focusHeading, inRoom, state } from './state.js';

/** The titles of the refusals that no second try overcomes. @type {Record<string, string>} */
const refusals = { removed: 'You are no longer a member', invite_retired: 'This invite no longer works' };

function openOptions() {
  const { hosting, saved, settings } = state.view.failure?.tried ?? {};
  // The view has no secrets, and so no invite.
  const invite = inputByID('pasted').value;
  if (hosting) openHosting();
  else if (saved) openReturning(saved);
  else openJoining({ ...settings, ...(invite && !settings?.room && { invite }) });
}

function dismiss() {
  focusHeading();
  return call('dismiss', {}).catch(problemOf);
}

/** @param {api.Failure} failure */
function failureNotice({ code, message, remedies, tried }) {
  const title = refusals[code] ?? (tried ? failureTitle(tried) : 'The last try to connect failed');
  const mayPass = tried && !(code in refusals) && !['bad_invite', 'bad_usage', 'bad_profile'].includes(code);
  const stayed = inRoom() ? `${message}.\nYou are still in room ${state.view.status?.room}` : message;
  return alarm(title, stayed,
    ...remedyButtons(remedies, { failed: true, profile: tried?.profile }),
    mayPass && button('Try again', () => enter({ again: true })),
    mayPass && !tried.profile && !tried.offer && !tried.amend && !tried.listed && button('Options…', openOptions),
    button('Dismiss', dismiss));
}

changes.addEventListener('view', () => {
  const { failure } = state.view;
  const place = byID('failed-join');
  const fresh = place.childElementCount === 0;
  fill(place, failure && !state.formWaits && byID('play-tab').ariaCurrent && failureNotice(failure));
  if (fresh && place.childElementCount > 0) scrollTo(0, 0);
});
