// The present room's invite, and how far it reaches.

import { call, problemOf } from './api.js';
import { copy, copyButton, factList } from './dialog.js';
import { make } from './dom.js';
import { changes, showFailure, state } from './state.js';

// What holds an invite back can pass, as when the router grants a port.
const lifetime = 10_000;

/** The invite itself is not kept. @type {{room?: string, asked: number, known?: Omit<api.Invitation, 'invite'>}} */
let latest = { asked: 0 };

async function fetchInvite() {
  const asking = latest;
  asking.asked = Date.now();
  const { invite, ...known } = await call('invite', {});
  asking.known = known;
  changes.dispatchEvent(new Event('view'));
  return invite;
}

export async function copyInvite() {
  try {
    await copy(await fetchInvite(), 'The invite is copied. Whoever has it can join.');
  } catch (error) {
    showFailure('There is no invite to copy', problemOf(error));
  }
}

/** Returns what is known of the invite, and asks again if that may be stale. */
export function aboutInvite() {
  const { status, steps } = state.view;
  const room = steps ? '' : status?.room;
  if (latest.room !== room) latest = { room, asked: 0 };
  const due = latest.asked === 0 || ((latest.known?.advice || !latest.known) && Date.now() - latest.asked > lifetime);
  if (room && status?.state === 'connected' && due && !document.hidden) {
    fetchInvite().catch(() => {}); // the button says why there is none
  }
  return latest.known;
}

/** @param {?api.Directions | undefined} directions */
export function directionsNode(directions) {
  return directions && make('div', { className: 'directions' },
    make('p', {}, 'Friends who have no invite do not host, but choose “Join by room code”. They need all of this:'),
    factList([
      ['Relay', copyButton(directions.relay)],
      ['Room code', copyButton(directions.room)],
      directions.game_port ? ['Game port', copyButton(String(directions.game_port))] : ['Password', 'The room’s password'],
      ['Relay token', directions.token && 'The relay’s token'],
    ]));
}
