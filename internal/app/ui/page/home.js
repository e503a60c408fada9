// The screens outside a room: the first, the one while connecting, and the one without a service.

import { call, problemOf } from './api.js';
import { byID, capitalise, fill, inputByID, make, notice, onSubmit, sentence, toast, whileBusy } from './dom.js';
import { enter, leave, openHosting, openJoining } from './enter.js';
import { changes, clearFailure, inRoom, loadSettings, showFailure, state } from './state.js';

const name = inputByID('my-name');
const pasted = inputByID('pasted');

// Leaving the field to press a button saves the name, and the join must wait for that.
let saving = Promise.resolve();

async function saveName() {
  try {
    await call('save-profile', { name: 'default', values: { name: name.value } });
    name.ariaInvalid = null;
    clearFailure();
    await loadSettings();
    toast('Your name is saved.');
  } catch (error) {
    name.ariaInvalid = 'true';
    showFailure('That name was not saved', problemOf(error));
  }
}

/** @param {HTMLElement} control @param {api.EnterRequest} entry */
function enterWithName(control, entry) {
  return whileBusy(control, async () => {
    await saving;
    // A name that was not saved is still the one that is meant.
    await enter(name.ariaInvalid ? { ...entry, settings: { ...entry.settings, name: name.value } } : entry);
  });
}

name.onchange = () => (saving = saveName());
onSubmit(byID('name-form'), () => {});
byID('host').onclick = () => enterWithName(byID('host'), { hosting: {} });
byID('host-options').onclick = openHosting;
onSubmit(byID('invite-form'), () => {
  if (pasted.value.trim()) return enterWithName(byID('join'), { settings: { invite: pasted.value } });
  showFailure('Paste an invite first', { code: 'bad_usage', message: 'ask the friend who hosts to press “Copy invite”, and to send it to you' });
  return pasted.focus();
});
byID('cancel').onclick = () => whileBusy(byID('cancel'), leave);
byID('join-options').onclick = () => openJoining(pasted.value ? { invite: pasted.value } : {});
byID('start').onclick = () => whileBusy(byID('start'), async () => {
  clearFailure();
  await call('start', {}).catch((error) => showFailure('The service was not started', problemOf(error)));
});

changes.addEventListener('settings', () => {
  if (!name.ariaInvalid && document.activeElement !== name) name.value = state.setup.name;
  byID('start').hidden = !state.setup.can_start;
});

changes.addEventListener('view', () => {
  const { status, steps, down, trouble } = state.view;
  // After a change that has failed, this PC is in the old room, and the invite is still needed.
  if (status?.state === 'connected' && !steps && pasted.value.toUpperCase().includes(`/${status.room}/`) && byID('home').hidden) pasted.value = '';
  byID('back').hidden = !inRoom();
  fill(byID('back'), `Back to room ${status?.room}`);
  const done = steps?.length ? steps : [status?.activity ?? 'starting'];
  fill(byID('steps'), ...done.map((step) => make('li', {}, capitalise(step))));
  fill(byID('joining-problem'), status?.state === 'connecting' && trouble && notice('warn', 'Still trying', trouble.message));
  fill(byID('down-reason'), ...(down ? sentence(down.message) : []));
});
