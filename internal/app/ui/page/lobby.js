// The list of open rooms. No relay is asked until the player says so.

import { call, problemOf } from './api.js';
import { alarm, button, byID, fill, inputByID, make, onSubmit, plural } from './dom.js';
import { openListedRoom } from './enter.js';
import { nameList } from './names.js';
import { changes, state } from './state.js';

const relay = inputByID('lobby-relay');

let latestSearch = 0;

/** @param {string} title @param {string} text */
const empty = (title, text) => make('p', { className: 'card empty' }, make('strong', {}, title), text);

/** @param {api.Room} room @param {string} place The relay, as the player knows it. */
function roomItem(room, place) {
  const unnamed = room.members - room.names.length;
  const names = nameList(room.names);
  return make('li', {},
    make('div', { className: 'grow' }, make('strong', {}, room.room),
      make('p', { className: 'muted' }, ...names, unnamed > 0 && names.length > 0 && ` and ${unnamed} more`, ` · ${place}`)),
    make('span', { className: 'tag' }, plural(room.members, 'player')),
    button('Join…', () => openListedRoom(place, room.room), { ariaLabel: `Join room ${room.room}` }));
}

/** @param {boolean} lan */
async function search(lan) {
  const thisSearch = ++latestSearch;
  const named = relay.value.trim();
  const place = named || state.setup.relay;
  byID('rooms').replaceChildren(empty('Looking…', lan ? 'Asking the home network.' : `Asking ${place}.`));
  const result = await call('rooms', { lan, settings: named ? { relay: named } : {} }).then((rooms) => {
    if (rooms.length > 0) return make('ul', { className: 'card list' }, ...rooms.map((room) => roomItem(room, lan ? room.relay : place)));
    return empty('No open rooms', lan ? 'Nobody on the home network hosts one, or their firewall hides it.' : 'This relay has none at the moment.');
  }, (error) => alarm('The rooms could not be listed', problemOf(error).message));
  if (thisSearch === latestSearch) byID('rooms').replaceChildren(result);
}

onSubmit(byID('lobby-form'), () => search(false));
byID('search-lan').onclick = () => search(true);
changes.addEventListener('settings', () => (relay.placeholder = state.setup.relay));
fill(byID('rooms'), empty('Choose where to look', 'Ask a relay for its rooms, or search for friends who host at home.'));
