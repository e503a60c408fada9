// The screen inside a room.

import { button, byID, capitalise, fill, make, notice, sentence, whileBusy } from './dom.js';
import { leave, openAmending, openHosting } from './enter.js';
import { showEvents } from './events.js';
import { showGames } from './games.js';
import { aboutInvite, copyInvite, directionsNode } from './invite.js';
import { openNewInvite } from './manage.js';
import { showMembers } from './members.js';
import { pingText } from './path.js';
import { showPorts } from './ports.js';
import { remedyButtons } from './remedies.js';
import { changes, nobodyAnswers, state } from './state.js';

/** @type {Record<string, string>} */
const titles = {
  no_way_through: 'A member cannot get through to you',
  dht_blocked: 'Friends may not find you',
  private_twin: 'Your friends may be in another room',
  offline: 'Offline',
  room_closed: 'Room closed',
};

/** @param {api.Status} status */
function meetingText({ relay, dht }) {
  if (dht) return 'Members meet on the public BitTorrent DHT, which sees their IP addresses.';
  if (!relay) return 'Members meet without a relay or the DHT.';
  if (relay.embedded) return 'Members meet at a relay on this PC.';
  const rtt = relay.rtt_ms === null ? '' : `, ${pingText(relay.rtt_ms)} away`;
  return `Members meet at relay ${relay.name}${rtt}.${relay.link && relay.link !== 'udp' ? ` This PC reaches it over ${relay.link.toUpperCase()}.` : ''}`;
}

/** @param {api.Status} status */
function troubleNotice(status) {
  const { trouble } = state.view;
  if (trouble && trouble.code in titles) return notice('bad', titles[trouble.code], trouble.message, ...remedyButtons(trouble.remedies));
  if (status.state === 'reconnecting' || trouble) {
    const title = status.state === 'reconnecting' ? capitalise(`reconnecting${status.activity ? `: ${status.activity}` : ''}`) : '';
    return notice('warn', title, trouble?.message ?? '', ...remedyButtons(trouble?.remedies ?? []));
  }
  return nobodyAnswers(status) && notice('bad', 'Nobody answers', 'this PC may be offline, or they are. Ghostlan keeps trying');
}

/** @param {api.Status} status @param {ReturnType<typeof aboutInvite>} invite */
function reachNotice(status, invite) {
  // The daemon's word on being alone has the same advice.
  if (!invite?.advice || status.state !== 'connected' || !status.relay && status.warnings.some(({ code }) => code === 'alone')) return undefined;
  const title = invite.home_only ? 'The invite works on your home network only' : 'The invite may not work for every friend';
  return notice('warn', title, invite.advice, ...remedyButtons(invite.remedies), status.relay?.embedded && button('Host with options…', openHosting));
}

/** @param {api.Advice} warning */
function warningNotice({ code, message, remedies }) {
  // This one begins with a member's name, which is neither capitalised nor read for backquotes.
  return code === 'older_member' ? notice('warn', `${message}.`, '') : notice('warn', titles[code] ?? '', message, ...remedyButtons(remedies));
}

/** Waiting alone is no fault, so it is said in the list and not as a warning.
 * @param {api.Status} status @param {api.Member[]} members @param {ReturnType<typeof aboutInvite>} invite */
function showWaiting({ state: now, peers, private: isPrivate }, members, invite) {
  const { warnings = [] } = state.view;
  const alone = warnings.find(({ code }) => code === 'alone');
  const place = byID('alone');
  place.hidden = now !== 'connected' || peers.length > 0 || warnings.some(({ code }) => code === 'no_way_through');
  /** @param {string} title @param {string} text */
  const lead = (title, text) => make('p', {}, make('strong', {}, title), ...sentence(text));
  const needsInvite = isPrivate && invite && !invite.directions ? ' They need it: the room’s code alone lets nobody in.' : '';
  if (alone) fill(place, lead('Waiting for the others', alone.message), ...remedyButtons(alone.remedies));
  else if (members.length > 1) fill(place, lead('Waiting for the others', 'They need no new invite: the room is saved on their PCs.'));
  else fill(place, lead('Nobody else is here yet', `Copy the invite, and send it to your friends.${needsInvite}`), directionsNode(invite?.directions));
}

function showRoom() {
  const { status, members = [], warnings = [] } = state.view;
  const invite = aboutInvite();
  if (status?.state !== 'connected' && status?.state !== 'reconnecting') {
    showMembers(undefined, []);
    showEvents(undefined);
    return;
  }
  fill(byID('room-code'), status.room);
  fill(byID('room-kind'), status.private ? 'Private, encrypted' : `Open, not encrypted · UDP ${status.game_port}`);
  byID('room-kind').className = `tag ${status.private ? '' : 'warn'}`;
  fill(byID('room-meeting'), meetingText(status));
  fill(byID('directions'), directionsNode(invite?.directions));
  byID('new-invite').hidden = !members.some(({ self, owner }) => self && owner);
  // With no network, every other warning is only an echo of that.
  const worthSaying = state.view.trouble?.code === 'offline' ? [] : warnings.filter(({ code }) => code !== 'alone');
  fill(byID('room-notices'), troubleNotice(status), reachNotice(status, invite), ...worthSaying.map(warningNotice));
  showPorts(status);
  showGames(status);
  showWaiting(status, members, invite);
  showEvents(status.events);
  showMembers(status, members);
}

byID('leave').onclick = () => whileBusy(byID('leave'), leave);
byID('copy-invite').onclick = () => whileBusy(byID('copy-invite'), copyInvite);
byID('new-invite').onclick = openNewInvite;
byID('room-settings').onclick = openAmending;

changes.addEventListener('view', showRoom);
