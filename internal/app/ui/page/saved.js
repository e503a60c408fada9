// The saved rooms, on the first screen and beside the present room.

import { call, problemOf } from './api.js';
import { ask } from './dialog.js';
import { button, byID, fill, make, tag, toast } from './dom.js';
import { enter, openReturning } from './enter.js';
import { ago, nameList, nameNode } from './names.js';
import { changes, focusHeading, showFailure, state } from './state.js';

const maxBeside = 3;

/** @param {api.SavedRoom} room */
async function forget({ id, owner }) {
  const cost = `To return you will need an invite, and will be a new member.${owner ? ' You will no longer be an owner, so make another member one first.' : ''}`;
  if (!(await ask(`Forget room ${id}?`, cost, 'Forget'))) return;
  try {
    await call('forget', { name: id });
    focusHeading();
    toast(`Forgot room ${id}.`);
  } catch (error) {
    showFailure('The room was not forgotten', problemOf(error));
  }
}

/** @param {api.SavedRoom} room @param {boolean} brief It is beside the present room. */
function savedItem(room, brief) {
  const { id, members } = room;
  return make('li', {},
    make('div', { className: 'grow' },
      make('div', { className: 'row' }, make('strong', {}, id), tag(room.owner && 'Owner')),
      make('p', { className: 'muted' }, 'As ', nameNode(room.name), members.length > 0 && ', with ', ...nameList(members), ` · ${ago(room.last_visit)}`)),
    button('Return', () => enter({ saved: id }), { className: brief ? '' : 'primary', ariaLabel: `Return to ${id}` }),
    !brief && button('Options…', () => openReturning(id), { ariaLabel: `Options for ${id}` }),
    !brief && button('Forget', () => forget(room), { className: 'danger', ariaLabel: `Forget ${id}` }));
}

changes.addEventListener('view', () => {
  const { status } = state.view;
  // The room that this PC is in comes first, if it is a saved one.
  const rooms = status?.saved.filter(({ room }, i) => i > 0 || !status.private || room !== status.room) ?? [];
  fill(byID('saved-list'), ...rooms.map((room) => savedItem(room, false)));
  fill(byID('other-rooms'), ...rooms.slice(0, maxBeside).map((room) => savedItem(room, true)));
  byID('saved').hidden = rooms.length === 0;
});
