// The screens outside a room: the first, the one while connecting, and the one without a service.

import { call, problemOf } from './api.js';
import { byID, capitalise, fill, inputByID, make, notice, onSubmit, sentence, toast, whileBusy } from './dom.js';
import { enter, openHosting, openJoining } from './enter.js';
import { changes, clearFailure, loadSettings, showFailure, state } from './state.js';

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
onSubmit(byID('invite-form'), () => enterWithName(byID('join'), { settings: { invite: pasted.value } }));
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
  const { status, steps, down } = state.view;
  if (status?.state === 'connected' && byID('home').hidden) pasted.value = '';
  const done = steps?.length ? steps : [status?.activity ?? 'starting'];
  fill(byID('steps'), ...done.map((step) => make('li', {}, capitalise(step))));
  fill(byID('joining-problem'), status?.state === 'connecting' && status.error && notice('warn', 'Still trying', status.error.message));
  fill(byID('down-reason'), ...(down ? sentence(down.message) : []));
});
