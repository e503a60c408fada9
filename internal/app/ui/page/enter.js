// The ways into a room.

import { call, problemOf } from './api.js';
import { Dialog, ask, factList } from './dialog.js';
import { make, notice, sentence } from './dom.js';
import { Fields, fieldsOverDefaultProfile, ownField } from './fields.js';
import { changes, clearFailure, costOfLeaving, inRoom, leavingStrands, showFailure, state } from './state.js';

// An invite can open this page under a click that was meant for something else.
const secondThoughts = 700;

const briefly = 'This PC leaves the room and comes straight back, which may interrupt a game.';

/** @type {{id: string, dialog: Dialog} | undefined} */
let shownOffer;

/** Returns what went wrong. If the join was begun, the view has that too.
 * @param {api.EnterRequest} entry @param {() => void} [begun] Called once the settings have been accepted.
 * @returns {Promise<{problem: ?api.Error, inView: boolean}>} */
async function send(entry, begun) {
  const over = new AbortController();
  const showProgress = () => {
    if (over.signal.aborted) return;
    over.abort();
    begun?.();
    location.hash = 'play';
  };
  changes.addEventListener('view', () => state.view.steps && showProgress(), { signal: over.signal });
  clearFailure();
  try {
    const { problem } = await call('enter', entry);
    if (!problem) showProgress();
    return { problem, inView: true };
  } catch (error) {
    return { problem: problemOf(error), inView: false };
  } finally {
    over.abort();
  }
}

/** @param {api.Error} problem */
const needsAdmitting = (problem) => problem.code === 'no_permission' && state.setup.can_admit;

/** Offers to have this user admitted, and then repeats the join. */
function openAdmitting() {
  const submit = () => call('admit', {}).then(() => {
    dialog.close();
    return enter({ again: true });
  }, (error) => dialog.fail(problemOf(error)));
  const text = 'Your account on this PC may not host or join rooms yet. The system will ask for an administrator’s password, this once.';
  const dialog = new Dialog('Allow this account?', [make('p', {}, text)], { action: 'Allow', submit });
}

/** @param {api.EnterRequest} entry */
export const failureTitle = ({ hosting, amend }) => (amend ? 'The setting could not be changed' : `The room could not be ${hosting ? 'made' : 'joined'}`);

/** @param {api.EnterRequest} entry */
async function sendOrReport(entry) {
  const { problem, inView } = await send(entry);
  if (problem && needsAdmitting(problem)) openAdmitting();
  else if (problem && !inView) showFailure(failureTitle(entry), problem);
}

/** Enters a room, in place of any present one. It asks first only if that may cost others their game. @param {api.EnterRequest} entry */
export async function enter(entry) {
  const [title, cost, action] = entry.amend ? ['Reconnect?', briefly, 'Reconnect'] : ['Change rooms?', costOfLeaving(), 'Change rooms'];
  if (leavingStrands() && !(await ask(title, cost, action))) return;
  await sendOrReport({ ...entry, leave: inRoom() });
}

/** Leaves the room, or cancels the join that is under way. */
export async function leave() {
  if (!state.view.steps && leavingStrands() && !(await ask('Close the room?', costOfLeaving(), 'Leave room'))) return;
  clearFailure();
  await call('leave', {}).catch((error) => showFailure('The room could not be left', problemOf(error)));
}

/** The form comes back as it was if the join fails or is cancelled.
 * @param {string} title @param {string} action @param {Fields} fields @param {() => api.EnterRequest} entry @param {string} [preface] */
function openForm(title, action, fields, entry, preface) {
  const cost = entry().amend ? briefly : costOfLeaving();
  fields.keepAs(title);
  const submit = async () => {
    state.formWaits = true;
    const { problem, inView } = await send({ ...entry(), leave: inRoom() }, () => dialog.close());
    if (problem && inView) await call('dismiss', {}).catch(problemOf);
    state.formWaits = false;
    if (!problem) return fields.done();
    if (problem.code === 'cancelled') return dialog.open();
    if (!needsAdmitting(problem)) return dialog.fail(problem);
    dialog.close();
    openAdmitting();
  };
  const dialog = new Dialog(title, [preface && make('p', {}, preface), cost && notice('warn', '', cost), ...fields.elements], { action, submit, wide: true });
}

/** The settings that do not choose a room. @param {string[]} others @param {string} standing What an empty field stands for. */
const settingsWithout = (others, standing) => state.setup.fields
  .filter(({ key }) => !['invite', 'room', 'password', ...others].includes(key)).map((field) => ({ ...field, default: standing }));

export function openAmending() {
  const fields = new Fields(settingsWithout(['relay'], 'as it is now'), state.view.status?.private ? ['direct', 'discovery', 'prefer_room', 'redundancy'] : ['name', 'game_port'], {});
  openForm(`Settings of room ${state.view.status?.room}`, 'Reconnect', fields, () => ({ amend: true, settings: fields.values() }));
}

export function openHosting() {
  const own = [
    ownField({ key: 'advertise', label: 'Public address', help: 'runs a relay on this PC, which friends reach at this host[:port]' }),
    ownField({ key: 'open', label: 'Open room', choices: ['true'], default: 'false', help: 'listed in the lobby, not encrypted, and for one UDP port' }),
    ownField({ key: 'listen', label: 'Listen on', help: 'runs a relay on this PC, at this UDP address, such as :40001' }),
  ];
  const settings = fieldsOverDefaultProfile().filter((field) => field.key !== 'invite')
    .map((field) => (field.key === 'relay' ? { ...field, default: field.default || 'none needed' } : field))
    .map((field) => (field.key === 'room' ? { ...field, default: 'random' } : field));
  const fields = new Fields([...settings, ...own], ['room', 'password', 'relay', 'open', 'game_port'], {});
  openForm('Host a room', 'Host', fields, () => {
    const { open, listen, advertise, ...chosen } = fields.values();
    return { settings: chosen, hosting: { open: open === 'true', listen, advertise } };
  });
}

/** @param {Record<string, string>} [initial] */
export function openJoining(initial = {}) {
  const settings = fieldsOverDefaultProfile().map((field) => (field.key === 'relay' ? { ...field, default: field.default || 'public, for open rooms only' } : field));
  const fields = new Fields(settings, ['invite', 'relay', 'room', 'password', 'game_port'], initial);
  openForm('Join a room', 'Join', fields, () => ({ settings: fields.values() }));
}

/** @param {string} saved The room's id. */
export function openReturning(saved) {
  const fields = new Fields(settingsWithout([], 'as last time'), ['name', 'dht'], {});
  openForm(`Return to room ${saved}`, 'Return', fields, () => ({ saved, settings: fields.values() }));
}

/** @param {string} relay @param {string} room One from the lobby, which does not list its port. @param {Record<string, string>} access Any token that the list was asked with. */
export function openListedRoom(relay, room, access) {
  const settings = fieldsOverDefaultProfile().filter(({ key }) => !['invite', 'relay', 'room', 'password'].includes(key));
  const fields = new Fields(settings, ['game_port', 'name'], {});
  openForm(`Join room ${room}`, 'Join', fields, () => ({ settings: { ...access, ...fields.values(), relay, room }, listed: true }),
    'This room is open: it carries one UDP port, without encryption. Give the port that its game uses.');
}

/** Lists whom a join would contact. @param {api.Offer} offer @returns {[string, string][]} */
function contactsOf({ relay, fallback = [], members = [], dht, home }) {
  return [
    ['Relay', relay && [relay, ...fallback].join(' or ')],
    ['Contacts', members.join(', ')],
    ['Searches', [home && 'Your home network', dht && 'the public BitTorrent DHT'].filter(Boolean).join(' and ')],
  ];
}

/** @param {api.Offer} offer */
function openOffer(offer) {
  const dismissed = () => call('decline', { offer: offer.id }).catch(problemOf);
  if (offer.problem) {
    const title = offer.problem.code === 'already_connected' ? 'You are here already' : 'This invite cannot be used';
    return new Dialog(title, [make('p', {}, ...sentence(offer.problem.message))], { dismissed });
  }
  const cost = costOfLeaving();
  const submit = async () => {
    dialog.close();
    await sendOrReport({ offer: offer.id, leave: cost !== '' });
  };
  const dialog = new Dialog('Join this room?', [
    factList([['Room', offer.room], ['Kind', offer.private ? 'Private, encrypted' : 'Open, not encrypted'], ...contactsOf(offer)]),
    make('p', {}, 'Nobody has been contacted yet. If you join, these see your IP address, and the members can reach your games. Join only if you trust whoever sent the invite.'),
    cost && notice('warn', '', cost),
  ], { action: 'Join', submit, dismissed });
  dialog.action.ariaDisabled = 'true';
  setTimeout(() => (dialog.action.ariaDisabled = null), secondThoughts);
  return dialog;
}

changes.addEventListener('view', () => {
  const { offer, status, down } = state.view;
  // The offer waits for the daemon, whose room it may replace.
  const due = status || (down && offer?.problem) ? offer : undefined;
  if (due?.id === shownOffer?.id) return;
  shownOffer?.dialog.close();
  shownOffer = due ? { id: due.id, dialog: openOffer(due) } : undefined;
});
