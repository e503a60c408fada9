// The list of profiles, and their editor.

import { call, problemOf } from './api.js';
import { Dialog, ask } from './dialog.js';
import { button, byID, capitalise, fill, make, notice, plural, sentence, toast } from './dom.js';
import { enter } from './enter.js';
import { Fields, ownField } from './fields.js';
import { openChange } from './manage.js';
import { changes, focusHeading, loadSettings, showFailure, state } from './state.js';

const mainKeys = ['invite', 'relay', 'room', 'password', 'game_port', 'name'];

/** @param {Record<string, string>} values */
function summary(values) {
  const others = Object.keys(values).filter((key) => !mainKeys.includes(key)).length;
  return [
    'invite' in values && 'Saved invite', values.room && `Room ${values.room}`, values.relay, 'password' in values && 'Password',
    values.game_port && `UDP ${values.game_port}`, values.name && `As ${values.name}`, others > 0 && plural(others, 'other setting'),
  ].filter(Boolean).join(' · ') || 'Every setting has its default';
}

/** @param {api.Profile} profile @param {api.Hosting} [hosting] */
function use({ name, values }, hosting) {
  // The name on the first screen is meant for every profile that has none.
  const unnamed = !values?.name && state.setup.name;
  return enter({ profile: name, settings: unnamed ? { name: state.setup.name } : {}, hosting });
}

/** A code without a password is an open room to whoever joins by it, and a private one to whoever hosts it. @param {api.Profile} profile */
function host(profile) {
  const { values = {} } = profile;
  if (!values.room || 'password' in values) return use(profile, {});
  /** @param {api.Hosting} [hosting] */
  const choose = (hosting) => {
    dialog.close();
    return use(profile, hosting);
  };
  const dialog = new Dialog(`Which kind of room is ${values.room}?`, [
    make('p', {}, `This profile has no password. Friends who press Join on theirs enter an open room on ${values.relay ?? 'the public relay'}, which is not encrypted and carries one UDP port.`),
    button('Meet them in the open room', () => choose(values.relay ? { open: true } : undefined)),
    make('p', {}, 'A private room is encrypted and carries any game. Friends can enter it only by its invite, which you must send them.'),
    button('Make a private room', () => choose({}), { className: 'primary' }),
  ], { dismiss: 'Cancel' });
  return undefined;
}

/** @param {string} text */
async function report(text) {
  await loadSettings();
  if (document.activeElement === document.body) focusHeading();
  toast(text);
}

/** @param {api.Profile} profile */
function repairNotice({ problem, notes = [] }) {
  return problem && notice('warn', 'This is what the file seems to mean. Check it, and save.', [problem.message, ...notes.map(capitalise)].map((line) => line.replace(/[^.?]$/, '$&.')).join('\n'));
}

/** Resolves when the editor is closed. @param {api.Profile} [profile] Nothing makes a new one. @param {string} [newName] That one's name, if it is settled. */
function edit(profile, newName) {
  const nameField = ownField({ key: 'profile', label: 'Profile name', help: 'such as the game, or the group' });
  const settled = profile?.name ?? newName;
  const fields = new Fields([...(settled ? [] : [nameField]), ...state.setup.fields], ['profile', ...mainKeys], profile?.values ?? {});
  if (!settled) fields.keepAs('New profile');
  let file = profile?.file;
  return new Promise((resolve) => {
    const submit = async () => {
      const { profile: typed = '', ...values } = fields.changes();
      const name = settled ?? typed.trim();
      try {
        const { dropped, kept, gone } = await call('save-profile', { file, name, values, new: !file });
        if (gone) {
          file = undefined;
          const lost = fields.loseSecrets().map((label) => ` Its “${label}” went with it, so give that again.`).join('');
          return dialog.fail({ code: 'bad_profile', message: `this profile has been deleted since you opened it. Save again to make it anew, with what is shown here.${lost}` });
        }
        fields.done();
        dialog.close();
        await report(`Saved ${name}${dropped ? `, without the old relay’s ${dropped.join(', ')}` : ''}${kept ? `. The old file is kept as ${kept}` : ''}`);
        return resolve(undefined);
      } catch (error) {
        return dialog.fail(problemOf(error));
      }
    };
    const title = settled ? `${profile?.problem ? 'Repair' : 'Edit'} ${settled}` : 'New profile';
    const dialog = new Dialog(title, [profile && repairNotice(profile), ...fields.elements], { action: 'Save', submit, dismissed: () => resolve(undefined), wide: true });
  });
}

/** Opens the editor, or the list if it takes more than an edit. @param {string} name */
export async function openProfile(name) {
  await loadSettings();
  const profile = state.profiles.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (profile && (profile.misnamed || !profile.values)) location.hash = 'profiles';
  else await edit(profile, name);
}

/** @param {api.Profile} profile */
function rename({ name, file }) {
  const field = make('input', { value: name, required: true, autocomplete: 'off', spellcheck: false, ariaLabel: 'New name' });
  openChange(`Rename ${file}`, [field], 'Rename', async () => {
    await call('rename-profile', { file, name: field.value.trim() });
    await report(`Renamed ${file}`);
  });
  field.select();
}

/** @param {api.Profile} profile */
async function remove({ name, file, misnamed }) {
  const shown = misnamed ? file : name;
  if (!(await ask(`Delete ${shown}?`, 'Any invite or password that it holds goes with it.', 'Delete'))) return;
  await call('remove-profile', { file }).then(() => report(`Deleted ${shown}`), (error) => showFailure('The profile was not deleted', problemOf(error)));
}

/** @param {api.Profile} profile */
function profileItem(profile) {
  const { problem, misnamed, values } = profile;
  const shown = misnamed ? profile.file : profile.name;
  // A row's buttons outlive a reading that changes nothing in sight.
  const latest = () => state.profiles.find(({ file }) => file === profile.file) ?? profile;
  /** @param {string} label @param {(profile: api.Profile) => unknown} act */
  const action = (label, act, className = '') => button(label, () => act(latest()), { ariaLabel: `${label} ${shown}`, className });
  return make('li', {},
    make('div', { className: 'grow' }, make('strong', {}, shown),
      values && (!problem || misnamed) && make('p', { className: 'muted' }, summary(values)),
      problem && make('p', { className: 'fault' }, ...sentence(problem.message))),
    !problem && values && ('invite' in values || 'room' in values) && action('Join', use),
    !problem && values && !('invite' in values) && action('Host', host),
    !misnamed && values && (problem ? action('Repair', edit, 'primary') : action('Edit', edit)),
    action('Rename', rename, misnamed ? 'primary' : ''),
    action('Delete', remove, 'danger'));
}

byID('new-profile').onclick = () => edit();
byID('settings').onclick = () => openProfile('default').catch(problemOf);

changes.addEventListener('settings', () => {
  const none = make('li', { className: 'empty' }, make('strong', {}, 'No profiles yet'), 'Few need one: private rooms are saved by themselves.');
  fill(byID('profile-list'), ...state.profiles.map(profileItem), state.profiles.length === 0 && none);
});
