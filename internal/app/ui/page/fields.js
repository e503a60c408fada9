// Form fields for the settings, made from the server's list of keys.

import { button, capitalise, make } from './dom.js';
import { state } from './state.js';

/** @type {Record<string, string>} */
const choiceNames = { true: 'On', false: 'Off', tun: 'TUN', tap: 'TAP', udp: 'UDP', tls: 'TLS' };

/** What was typed into forms that were closed unfinished, by their names. @type {Map<string, Record<string, string>>} */
const drafts = new Map();
const maxDrafts = 16;

let made = 0;

/** @param {Pick<api.Field, 'key' | 'label' | 'help'> & Partial<api.Field>} field @returns {api.Field} */
export const ownField = (field) => ({ default: '', choices: [], secret: false, ...field });

/** @param {string} choice */
const choiceName = (choice) => choiceNames[choice] ?? capitalise(choice);

/** @param {api.Field} field @param {string} value */
function controlFor(field, value) {
  if (field.choices.length === 0) {
    const type = field.secret && field.key !== 'invite' ? 'password' : 'text';
    return make('input', { type, value, placeholder: capitalise(field.default), autocomplete: 'off', spellcheck: false });
  }
  const choices = new Set([...field.choices, value].filter(Boolean));
  return make('select', {}, make('option', { value: '' }, field.default ? `Default (${choiceName(field.default)})` : 'Default'),
    ...[...choices].map((choice) => make('option', { value: choice, selected: choice === value }, choiceName(choice))));
}

/** A form's fields: the main ones, and the rest folded away. */
export class Fields {
  /** @type {Map<string, HTMLInputElement | HTMLSelectElement>} */
  #controls = new Map();
  /** @type {Set<string>} */
  #forgotten = new Set();
  #initial;
  #draftName = '';

  /**
   * @param {api.Field[]} fields
   * @param {string[]} main The keys to show first, in order.
   * @param {Record<string, string>} initial A secret that is here and empty is stored, and not known to the page.
   */
  constructor(fields, main, initial) {
    this.#initial = initial;
    const rest = fields.filter((field) => !main.includes(field.key));
    /** @param {api.Field[]} some */
    const grid = (some) => make('div', { className: 'fields' }, ...some.map((field) => this.#add(field)));
    this.elements = [
      grid(main.flatMap((key) => fields.filter((field) => field.key === key))),
      make('details', { open: rest.some((field) => field.key in initial) }, make('summary', {}, 'More settings'), grid(rest)),
    ];
  }

  /** Has the form come back as it was left, until `done`. @param {string} name */
  keepAs(name) {
    this.#draftName = name;
    for (const [key, control] of this.#controls) {
      control.value ||= drafts.get(name)?.[key] ?? '';
      if (control.value) control.closest('details')?.setAttribute('open', '');
      control.addEventListener('input', () => {
        drafts.set(name, this.values());
        if (drafts.size > maxDrafts) drafts.delete([...drafts.keys()][0]);
      });
    }
    return this;
  }

  done() {
    drafts.delete(this.#draftName);
  }

  /** For a file that has gone, and its secrets with it. Returns their labels. */
  loseSecrets() {
    const lost = [...this.#controls].filter(([key, control]) => this.#initial[key] === '' && !control.value && !this.#forgotten.has(key));
    this.#initial = {};
    this.#forgotten.clear();
    return lost.map(([, control]) => {
      control.removeAttribute('placeholder');
      control.nextElementSibling?.remove();
      return control.labels?.[0]?.textContent ?? '';
    });
  }

  /** @param {api.Field} field */
  #add(field) {
    const control = Object.assign(controlFor(field, this.#initial[field.key] ?? ''), { id: `field-${++made}`, name: field.key });
    const help = make('small', { id: `${control.id}-help` }, capitalise(field.help));
    control.setAttribute('aria-describedby', help.id);
    this.#controls.set(field.key, control);
    const row = make('div', { className: 'row' }, control);
    if (this.#initial[field.key] === '') {
      control.setAttribute('placeholder', 'Saved, and not shown');
      const forget = button('Remove', () => {
        this.#forgotten.add(field.key);
        control.removeAttribute('placeholder');
        control.focus();
        forget.remove();
      }, { ariaLabel: `Remove the saved ${field.label.toLowerCase()}` });
      row.append(forget);
    }
    const className = field.key === 'invite' ? 'field whole' : 'field';
    return make('div', { className }, make('label', { htmlFor: control.id }, field.label), row, help);
  }

  /** The fields that are filled in. @returns {Record<string, string>} */
  values() {
    return Object.fromEntries([...this.#controls].map(([key, control]) => [key, control.value]).filter(([, value]) => value !== ''));
  }

  /** The fields that differ from how they began. Empty text removes a key. @returns {Record<string, string>} */
  changes() {
    return Object.fromEntries([...this.#controls].map(([key, control]) => [key, control.value])
      .filter(([key, value]) => value !== (this.#initial[key] ?? '') || this.#forgotten.has(key)));
  }
}

/** The settings, with what the default profile sets as their defaults. */
export function fieldsOverDefaultProfile() {
  const saved = state.profiles.find((profile) => profile.name.toLowerCase() === 'default')?.values ?? {};
  return state.setup.fields.map((field) => (field.key in saved ? { ...field, default: saved[field.key] || 'saved' } : field));
}
