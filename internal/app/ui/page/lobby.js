// The list of open rooms. No relay is asked until the player says so.

import { call, problemOf } from './api.js';
import { alarm, button, byID, fill, inputByID, make, onSubmit, plural, tag } from './dom.js';
import { openListedRoom } from './enter.js';
import { nameList } from './names.js';
import { changes, state } from './state.js';

const relay = inputByID('lobby-relay');
const token = inputByID('lobby-token');

/** @type {{lan: boolean, settings: Record<string, string>} | undefined} */
let latestSearch;

/** @param {string} title @param {string} text */
const empty = (title, text) => make('p', { className: 'card empty' }, make('strong', {}, title), text);

/** @param {api.ListedRoom} room @param {string} place The relay, as the player knows it. @param {Record<string, string>} access */
function roomItem(room, place, access) {
  const unnamed = room.members - room.names.length;
  const names = nameList(room.names);
  return make('li', {},
    make('div', { className: 'grow' }, make('strong', {}, room.room),
      make('p', { className: 'muted' }, ...names, unnamed > 0 && names.length > 0 && ` and ${unnamed} more`, ` · ${place}`)),
    tag(plural(room.members, 'player')),
    room.here ? tag('You are here', 'good') : button('Join…', () => openListedRoom(place, room.room, access), { ariaLabel: `Join room ${room.room}` }));
}

/** @param {boolean} lan @param {Record<string, string>} settings */
async function search(lan, settings) {
  const thisSearch = { lan, settings };
  const place = settings.relay ?? state.setup.relay;
  latestSearch = thisSearch;
  relay.ariaInvalid = token.ariaInvalid = null;
  byID('rooms').replaceChildren(empty('Looking…', lan ? 'Asking the home network.' : `Asking ${place}.`));
  const result = await call('rooms', thisSearch).then((rooms) => {
    if (rooms.length > 0) return make('ul', { className: 'card list' }, ...rooms.map((room) => roomItem(room, lan ? room.relay : place, settings)));
    return empty('No open rooms', lan ? 'Nobody on the home network hosts one, or their firewall hides it.' : 'This relay has none at the moment.');
  }, (error) => {
    const { code, field, message } = problemOf(error);
    const wrong = field === 'token' || code.includes('token') ? token : relay;
    if (thisSearch === latestSearch && !lan && code !== 'bad_profile') Object.assign(wrong, { ariaInvalid: 'true' }).focus();
    return alarm('The rooms could not be listed', message);
  });
  if (thisSearch === latestSearch) byID('rooms').replaceChildren(result);
}

/** A list from an earlier visit would be stale. */
export function searchAgain() {
  if (latestSearch) search(latestSearch.lan, latestSearch.settings);
}

onSubmit(byID('lobby-form'), () => search(false, { ...(relay.value.trim() && { relay: relay.value.trim() }), ...(token.value && { token: token.value }) }));
byID('search-lan').onclick = () => search(true, {});
changes.addEventListener('settings', () => (relay.placeholder = state.setup.relay));
fill(byID('rooms'), empty('Choose where to look', 'Ask a relay for its rooms, or search for friends who host at home.'));
