// Who is hosting what.

import { byID, fill, make } from './dom.js';
import { copyButton } from './members.js';
import { nameNode } from './names.js';

/** @param {api.Game} hosted */
function gameItem({ member, game, address, port, protocol }) {
  const name = make('strong', {}, game || `A game on ${protocol.toUpperCase()} ${port}`);
  return make('li', {}, make('span', { className: 'grow' }, name, ', hosted by ', nameNode(member)), copyButton(`${address}:${port}`));
}

/** @param {api.Status} status */
export function showGames({ games, peers, private: isPrivate }) {
  byID('games-card').hidden = games.length === 0 && peers.length === 0;
  fill(byID('games'), ...games.map(gameItem));
  byID('no-games').hidden = games.length > 0;
  fill(byID('no-games'), isPrivate ? 'None has been seen yet. Host one in your game.' : 'An open room cannot show who is hosting what. A private room can.');
}
