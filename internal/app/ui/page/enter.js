// The ways into a room.

import { call, problemOf } from './api.js';
import { Dialog, ask, factList } from './dialog.js';
import { button, make, notice, sentence } from './dom.js';
import { Fields, fieldsOverDefaultProfile, ownField } from './fields.js';
import { changes, clearFailure, costOfLeaving, inRoom, leavingStrands, refusals, showFailure, state } from './state.js';

// An invite can open this page under a click that was meant for something else.
const secondThoughts = 700;

/** @type {{id: string, dialog: Dialog} | undefined} */
let shownOffer;

/** Returns what went wrong, unless the player cancelled.
 * @param {api.EnterRequest} entry @param {() => void} [begun] Called once the settings have been accepted. */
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
    await call('enter', entry);
    showProgress();
    return undefined;
  } catch (error) {
    over.abort();
    const problem = problemOf(error);
    return problem.code === 'cancelled' ? undefined : problem;
  }
}

/** @param {api.Error} problem */
const needsAdmitting = (problem) => problem.code === 'no_permission' && state.setup.can_admit;

/** Offers to have this user admitted, and then carries on. @param {api.EnterRequest} entry */
function openAdmitting(entry) {
  const submit = () => call('admit', {}).then(() => {
    dialog.close();
    return enter(entry);
  }, (error) => dialog.fail(problemOf(error)));
  const text = 'Your account on this PC may not host or join rooms yet. The system will ask for an administrator’s password, this once.';
  const dialog = new Dialog('Allow this account?', [make('p', {}, text)], { action: 'Allow', submit });
}

/** @param {api.EnterRequest} entry */
async function sendOrReport(entry) {
  const problem = await send(entry);
  if (!problem) return;
  if (needsAdmitting(problem)) return openAdmitting(entry);
  if (problem.code in refusals) return showFailure(refusals[problem.code], problem);
  const plain = !entry.profile && !entry.offer && problem.code !== 'bad_invite';
  const adjust = () => (entry.hosting ? openHosting() : entry.saved ? openReturning(entry.saved) : openJoining(entry.settings));
  const mayPass = !['bad_invite', 'bad_usage', 'bad_profile'].includes(problem.code);
  showFailure(entry.hosting ? 'The room could not be made' : 'The room could not be joined', problem,
    mayPass && button('Try again', () => enter(entry)), plain && button('Options…', adjust));
}

/** Enters a room, in place of any present one. It asks first only if that may cost others their game. @param {api.EnterRequest} entry */
export async function enter(entry) {
  if (leavingStrands() && !(await ask('Change rooms?', costOfLeaving(), 'Change rooms'))) return;
  await sendOrReport({ ...entry, leave: inRoom() });
}

/** @param {string} title @param {string} action @param {Fields} fields @param {() => api.EnterRequest} entry @param {string} [preface] */
function openForm(title, action, fields, entry, preface) {
  const cost = costOfLeaving();
  const submit = async () => {
    const problem = await send({ ...entry(), leave: cost !== '' }, () => dialog.close());
    if (!problem) return;
    clearFailure();
    if (!needsAdmitting(problem)) return dialog.fail(problem);
    dialog.close();
    openAdmitting(entry());
  };
  const dialog = new Dialog(title, [preface && make('p', {}, preface), cost && notice('warn', '', cost), ...fields.elements], { action, submit, wide: true });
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
  const fields = new Fields([...settings, ...own], ['room', 'relay', 'open', 'game_port'], {});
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
  const settings = state.setup.fields.filter(({ key }) => !['invite', 'room', 'password'].includes(key)).map((field) => ({ ...field, default: 'as last time' }));
  const fields = new Fields(settings, ['name', 'dht'], {});
  openForm(`Return to room ${saved}`, 'Return', fields, () => ({ saved, settings: fields.values() }));
}

/** @param {string} relay @param {string} room One from the lobby, which does not list its port. */
export function openListedRoom(relay, room) {
  const settings = fieldsOverDefaultProfile().filter(({ key }) => !['invite', 'relay', 'room', 'password'].includes(key));
  const fields = new Fields(settings, ['game_port', 'name'], {});
  openForm(`Join room ${room}`, 'Join', fields, () => ({ settings: { ...fields.values(), relay, room }, listed: true }),
    'This room is open: it carries one UDP port, without encryption. Give the port that its game uses.');
}

/** Lists whom a join would contact. @param {api.Offer} offer @returns {[string, string][]} */
function contactsOf({ relay, fallback = [], members = [], dht, home }) {
  /** @type {[string, string][]} */
  const contacts = [
    ['Relay', relay && [relay, ...fallback].join(' or ')],
    ['Contacts', members.join(', ')],
    ['Searches', [home && 'Your home network', dht && 'the public BitTorrent DHT'].filter(Boolean).join(' and ')],
  ];
  return contacts.filter(([, whom]) => whom);
}

/** @param {api.Offer} offer */
function openOffer(offer) {
  const dismissed = () => call('decline', { offer: offer.id }).catch(problemOf);
  if (offer.problem) {
    const title = offer.problem.code === 'already_connected' ? 'Nothing to join' : 'This invite cannot be used';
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
