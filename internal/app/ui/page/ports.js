// Closed ports that hold someone up, and those that the player has opened.

import { call, problemOf } from './api.js';
import { ask } from './dialog.js';
import { button, byID, capitalise, fill, make, toast } from './dom.js';
import { showFailure, state } from './state.js';

/** @param {string} port @param {boolean} remove */
async function change(port, remove) {
  try {
    await call('allow', { port, remove });
    toast(remove ? `${port} is closed again.` : `${port} is open to this room.`);
  } catch (error) {
    showFailure(`${port} could not be ${remove ? 'closed' : 'opened'}`, problemOf(error));
  }
}

/** Asks first, unless the daemon has seen what looks like a game there. @param {string} item */
export async function allow(item) {
  const request = state.view.status?.requests.find(({ port, protocol }) => item === `${port}/${protocol}`);
  const caution = request ? request.caution : 'do so only if that port is your game’s';
  if (!caution || (await ask(`Open ${item} to every member?`, `${capitalise(caution)}.`, 'Allow'))) await change(item, false);
}

/** The text holds members' and programs' names, so it is not read for backquotes.
 * @param {string} text @param {HTMLElement[]} actions */
const attemptNotice = (text, ...actions) => make('div', { className: 'notice warn' }, make('p', { className: 'grow' }, text), ...actions);

/** @param {api.Request} request */
function requestNotice({ port, protocol, message, caution }) {
  const item = `${port}/${protocol}`;
  if (port === 0) return attemptNotice(`${message}.`);
  if (!caution) return attemptNotice(`${message}. Allow it if that is your game.`, button(`Allow ${item}`, () => allow(item), { className: 'primary' }));
  return attemptNotice(`${message}. Take care: ${caution}.`, button(`Allow ${item}…`, () => allow(item)));
}

/** @param {api.Status} status */
export function showPorts({ requests, waiting, allowed }) {
  fill(byID('port-requests'), ...requests.map(requestNotice), ...waiting.map(({ message }) => attemptNotice(`${capitalise(message)}.`)));
  byID('allowed-ports').hidden = allowed.length === 0;
  fill(byID('allowed-ports'), make('span', { className: 'grow' }, 'Besides your games, members can reach the ports that you have allowed.'),
    ...allowed.map((port) => button(`Close ${port}`, () => change(port, true))));
}
