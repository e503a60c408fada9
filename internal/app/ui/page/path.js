// How packets reach a member, in words and figures.

import { isolated } from './names.js';

export const unknown = '–';

/** @type {Record<string, [string, string]>} */
const paths = {
  direct: ['Direct', 'Packets go straight between your PCs.'],
  relay: ['Through the relay', 'Packets go by way of the relay.'],
  member: ['Through', 'Packets go by way of another member, who cannot read them.'],
  both: ['Direct and through the relay', 'One path carries the packets and the other their copies, which make up for loss.'],
};

/** @param {?number} ms */
export const pingText = (ms) => (ms === null ? unknown : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`);

/** @param {?number} loss */
export const lossText = (loss) => (loss === null ? unknown : `${(loss * 100).toFixed(loss > 0 && loss < 0.1 ? 1 : 0)}%`);

/** @param {?number} figure @param {number} poor @param {number} bad */
export const toneOf = (figure, poor, bad) => (figure === null || figure < poor ? '' : figure < bad ? 'warn' : 'bad');

/** @param {api.Peer} peer */
export const pathText = ({ path, via }) => (paths[path]?.[0] ?? path) + (via ? ` ${isolated(via)}` : '');

/** @param {api.Peer} peer */
export const pathMeaning = ({ path, reachable }) => (reachable === false ? 'This member does not answer on any path. Their PC may be asleep or offline.' : paths[path]?.[1]);

/** The worse way's loss: what a game has seen after repairs, or without one the line's. @param {api.Peer} peer */
export function feltLoss(peer) {
  const known = [peer.game_loss ?? peer.loss, peer.game_loss_in ?? peer.loss_in].filter((loss) => loss !== null);
  return known.length > 0 ? Math.max(...known) : null;
}
