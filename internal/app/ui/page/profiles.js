// The list of profiles, and their editor.

import { call, problemOf } from './api.js';
import { Dialog, ask } from './dialog.js';
import { button, byID, fill, make, plural, sentence, toast } from './dom.js';
import { enter } from './enter.js';
import { Fields, ownField } from './fields.js';
import { changes, focusHeading, loadSettings, showFailure, state } from './state.js';

const mainKeys = ['invite', 'relay', 'room', 'password', 'game_port', 'name'];

/** @param {api.Profile} profile */
const namesRoom = ({ values }) => 'invite' in values || 'room' in values;

/** @param {api.Profile} profile */
function summary({ values }) {
  const others = Object.keys(values).filter((key) => !mainKeys.includes(key)).length;
  return [
    'invite' in values && 'Saved invite', values.room && `Room ${values.room}`, values.relay, 'password' in values && 'Password',
    values.game_port && `UDP ${values.game_port}`, values.name && `As ${values.name}`, others > 0 && plural(others, 'other setting'),
  ].filter(Boolean).join(' · ') || 'Every setting has its default';
}

/** @param {api.Profile} profile @param {api.Hosting} [hosting] */
function use(profile, hosting) {
  // The name on the first screen is meant for every profile that has none.
  const unnamed = !profile.values.name && state.setup.name;
  return enter({ profile: profile.name, settings: unnamed ? { name: state.setup.name } : {}, hosting });
}

/** @param {api.Profile} [profile] Nothing makes a new one. */
function edit(profile) {
  const nameField = ownField({ key: 'profile', label: 'Profile name', help: 'such as the game, or the group' });
  const fields = new Fields([...(profile ? [] : [nameField]), ...state.setup.fields], ['profile', ...mainKeys], profile?.values ?? {});
  const submit = async () => {
    const { profile: typed = '', ...values } = fields.changes();
    const name = profile?.name ?? typed.trim();
    try {
      const { dropped } = await call('save-profile', { name, values, new: !profile });
      await loadSettings();
      dialog.close();
      if (document.activeElement === document.body) focusHeading();
      toast(dropped ? `Saved ${name}, without the old relay’s ${dropped.join(', ')}` : `Saved ${name}`);
    } catch (error) {
      dialog.fail(problemOf(error));
    }
  };
  const dialog = new Dialog(profile ? `Edit ${profile.name}` : 'New profile', fields.elements, { action: 'Save', submit, wide: true });
}

/** @param {api.Profile} profile */
async function remove({ name }) {
  if (!(await ask(`Delete ${name}?`, 'Any invite or password that it holds goes with it.', 'Delete'))) return;
  try {
    await call('remove-profile', { name });
    await loadSettings();
    focusHeading();
    toast(`Deleted ${name}`);
  } catch (error) {
    showFailure('The profile was not deleted', problemOf(error));
  }
}

/** @param {api.Profile} profile */
function profileItem(profile) {
  // A row's buttons outlive a reading that changes nothing in sight.
  const latest = () => state.profiles.find(({ name }) => name === profile.name) ?? profile;
  /** @param {string} label @param {(profile: api.Profile) => unknown} act */
  const action = (label, act, className = '') => button(label, () => act(latest()), { ariaLabel: `${label} ${profile.name}`, className });
  const detail = profile.problem
    ? make('p', { className: 'fault' }, ...sentence(profile.problem.message))
    : make('p', { className: 'muted' }, summary(profile));
  return make('li', {},
    make('div', { className: 'grow' }, make('strong', {}, profile.name), detail),
    !profile.problem && namesRoom(profile) && action('Join', use),
    !profile.problem && !('invite' in profile.values) && action('Host', (chosen) => use(chosen, {})),
    action('Edit', edit),
    action('Delete', remove, 'danger'));
}

byID('new-profile').onclick = () => edit();

changes.addEventListener('settings', () => {
  const none = make('li', { className: 'empty' }, make('strong', {}, 'No profiles yet'), 'Few need one: private rooms are saved by themselves.');
  fill(byID('profile-list'), ...state.profiles.map(profileItem), state.profiles.length === 0 && none);
});
