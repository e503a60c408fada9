// Who is hosting what.

import { copyButton } from './dialog.js';
import { byID, fill, make } from './dom.js';
import { nameNode } from './names.js';

/** @param {api.Game} hosted @param {boolean} own */
function gameItem({ member, game, address, port, protocol }, own) {
  return make('li', {},
    make('div', { className: 'grow' }, make('strong', {}, game || `A game on ${protocol.toUpperCase()} ${port}`),
      make('p', { className: 'muted' }, 'Hosted by ', own ? 'you' : nameNode(member))),
    copyButton(`${address}:${port}`));
}

/** @param {api.Status} status */
export function showGames({ games, address, private: isPrivate }) {
  const [theirs, own] = [games.filter((game) => game.address !== address), games.filter((game) => game.address === address)];
  fill(byID('games'), ...theirs.map((game) => gameItem(game, false)), ...own.map((game) => gameItem(game, true)));
  if (!isPrivate) fill(byID('games-help'), 'An open room cannot show who is hosting what. Look for LAN games in your game.');
  else if (theirs.length > 0) fill(byID('games-help'), 'Start the game and look for LAN games, or give it the address.');
  else fill(byID('games-help'), own.length > 0 ? 'Your friends can see it.' : 'None has been seen yet. Host a LAN game in your game, and it shows here.');
}
