// Changes to a private room's list of members.

import { call, problemOf } from './api.js';
import { Dialog, copy } from './dialog.js';
import { button, make, notice, toast } from './dom.js';
import { isolated } from './names.js';
import { state } from './state.js';

/** A question that stays open, with the reason, if the change is refused.
 * @param {string} title @param {import('./dom.js').Child[]} body @param {string} action @param {() => Promise<unknown>} change */
export function openChange(title, body, action, change) {
  const submit = () => change().then(() => dialog.close(), (error) => dialog.fail(problemOf(error)));
  const dialog = new Dialog(title, body, { action, submit });
}

/** @param {string} title @param {api.Invitation} made */
function showInvite(title, { invite, advice }) {
  const field = make('input', { value: invite, readOnly: true, ariaLabel: 'The new invite' });
  const submit = () => {
    dialog.close();
    return copy(invite, 'The invite is copied. Whoever has it can join.');
  };
  const dialog = new Dialog(title, [
    make('p', {}, 'Send this invite to new friends. The old one admits nobody new, and the members need no new one.'), field, advice && notice('warn', '', advice),
  ], { action: 'Copy invite', dismiss: 'Close', submit });
  field.select();
}

export function openNewInvite() {
  openChange('Make a new invite?', [make('p', {}, 'The old one will admit nobody new. Every member stays, present or away.')], 'Make a new invite',
    async () => showInvite('The new invite', await call('new-invite', {})));
}

/** @param {api.Member} member */
function openRemoving({ name, fingerprint }) {
  openChange(`Remove ${isolated(name)}?`, [make('p', {}, 'They will be out of the room at once, and the invite will change so that they cannot return. Everyone else plays on.')],
    'Remove', async () => showInvite(`${isolated(name)} is removed`, await call('new-invite', { name: fingerprint })));
}

/** @param {api.Member} member */
function openPromoting({ name, fingerprint }) {
  openChange(`Make ${isolated(name)} an owner?`, [make('p', {}, 'An owner can remove members, replace the invite and make other owners. The group then outlasts the loss of your PC.')],
    'Make an owner', () => call('promote', { name: fingerprint }).then(() => toast(`${isolated(name)} is now an owner.`)));
}

/** An owner's buttons for another member. @param {api.Member} member @param {() => void} before */
export function ownersButtons(member, before) {
  /** @param {(member: api.Member) => void} open */
  const then = (open) => () => {
    before();
    open(member);
  };
  return [!member.owner && button('Make an owner…', then(openPromoting)), button('Remove…', then(openRemoving), { className: 'danger' })];
}

export function openRenaming() {
  const field = make('input', { name: 'name', value: state.view.status?.name ?? '', dir: 'auto', required: true, autocomplete: 'off', spellcheck: false, ariaLabel: 'Your name in this room' });
  openChange('Your name in this room', [field], 'Rename', () => call('rename', { name: field.value }));
  field.select();
}
