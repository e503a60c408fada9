// The screen inside a room.

import { call, problemOf } from './api.js';
import { ask, copy } from './dialog.js';
import { button, byID, capitalise, fill, make, notice, sentence, whileBusy } from './dom.js';
import { openHosting } from './enter.js';
import { showEvents } from './events.js';
import { showGames } from './games.js';
import { openNewInvite } from './manage.js';
import { pingText, showMembers } from './members.js';
import { showPorts } from './ports.js';
import { changes, clearFailure, costOfLeaving, leavingStrands, showFailure, state } from './state.js';

// What holds an invite back can pass, as when the router grants a port.
const reachLifetime = 10_000;

/** @type {Record<string, string>} */
const warningTitles = { no_way_through: 'A member cannot get through to you', dht_blocked: 'Friends may not find you' };

/** @type {{room?: string, asked: number, homeOnly?: boolean, advice?: string}} */
let reach = { asked: 0 };

/** Returns the invite, and notes how far it reaches. */
async function fetchInvite() {
  const asking = reach;
  asking.asked = Date.now();
  const { invite, home_only: homeOnly, advice } = await call('invite', {});
  Object.assign(asking, { homeOnly, advice });
  showRoom();
  return invite;
}

/** @param {api.Status} status */
function meetingText({ relay, dht }) {
  if (dht) return 'Members meet on the public BitTorrent DHT, which sees their IP addresses.';
  if (!relay) return 'Members meet without a relay or the DHT.';
  if (relay.embedded) return 'Relay on this PC';
  return [`Relay ${relay.name}`, relay.rtt_ms !== null && pingText(relay.rtt_ms), relay.link === 'tls' && 'over TLS, since UDP does not get through']
    .filter(Boolean).join(' · ');
}

/** @param {api.Status} status */
function reachNotice(status) {
  // The daemon's word on being alone has the same advice.
  if (!reach.advice || !status.relay && status.warnings.some(({ code }) => code === 'alone')) return undefined;
  const title = reach.homeOnly ? 'The invite works on your home network only' : 'The invite may not work for every friend';
  return notice('warn', title, reach.advice, status.relay?.embedded && button('Host with options…', openHosting));
}

/** @param {api.Error} warning */
function warningNotice({ code, message }) {
  // This one begins with a member's name, which is neither capitalised nor read for backquotes.
  return code === 'older_member' ? notice('warn', `${message}.`, '') : notice('warn', warningTitles[code] ?? '', message);
}

/** Waiting alone is no fault, so it is said in the table and not as a warning. @param {api.Status} status @param {api.Member[]} members */
function showWaiting({ state: now, peers, warnings }, members) {
  const alone = warnings.find(({ code }) => code === 'alone');
  byID('alone').hidden = now !== 'connected' || peers.length > 0 || warnings.some(({ code }) => code === 'no_way_through');
  if (alone) fill(byID('alone'), make('strong', {}, 'Waiting for the others'), ...sentence(alone.message));
  else if (members.length > 1) fill(byID('alone'), make('strong', {}, 'Waiting for the others'), 'They need no new invite: the room is saved on their PCs.');
  else fill(byID('alone'), make('strong', {}, 'Nobody else is here yet'), 'Copy the invite, and send it to your friends.');
}

function showRoom() {
  const { status, members = [], warnings = [] } = state.view;
  if (status?.state !== 'connected' && status?.state !== 'reconnecting') {
    reach = { asked: 0 };
    showMembers(undefined, []);
    showEvents(undefined);
    return;
  }
  if (reach.room !== status.room) reach = { room: status.room, asked: 0 };
  const due = reach.asked === 0 || (reach.advice && Date.now() - reach.asked > reachLifetime);
  if (status.state === 'connected' && due && !document.hidden) {
    fetchInvite().catch(() => {}); // the button says why there is none
  }
  fill(byID('room-code'), status.room);
  fill(byID('room-kind'), status.private ? 'Private, encrypted' : `Open, not encrypted · UDP ${status.game_port}`);
  byID('room-kind').className = `tag ${status.private ? 'good' : 'warn'}`;
  fill(byID('room-meeting'), meetingText(status));
  byID('new-invite').hidden = !members.some(({ self, owner }) => self && owner);
  const trouble = status.state === 'reconnecting' ? capitalise(`reconnecting${status.activity ? `: ${status.activity}` : ''}`) : '';
  fill(byID('room-notices'),
    (trouble || status.error) && notice('warn', trouble, status.error?.message ?? ''),
    reachNotice(status),
    ...[...status.warnings, ...warnings].filter(({ code }) => code !== 'alone').map(warningNotice));
  showPorts(status);
  showGames(status);
  showWaiting(status, members);
  showEvents(status.events);
  showMembers(status, members);
}

/** @param {HTMLElement} control */
function leave(control) {
  clearFailure();
  return whileBusy(control, () => call('leave', {}).catch((error) => showFailure('The room could not be left', problemOf(error))));
}

byID('cancel').onclick = () => leave(byID('cancel'));

byID('leave').onclick = async () => {
  if (!leavingStrands() || (await ask('Close the room?', costOfLeaving(), 'Leave room'))) await leave(byID('leave'));
};

byID('new-invite').onclick = openNewInvite;

byID('copy-invite').onclick = () => whileBusy(byID('copy-invite'), async () => {
  try {
    await copy(await fetchInvite(), 'The invite is copied. Whoever has it can join.');
  } catch (error) {
    showFailure('There is no invite to copy', problemOf(error));
  }
});

changes.addEventListener('view', showRoom);
