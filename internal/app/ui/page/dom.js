// Small pieces of page. Text only ever becomes text nodes.

/** @typedef {Node | string | false | null | undefined} Child */

const toastTime = 4000;
const maxAnnouncements = 8;

/** @param {string} id */
export function byID(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export const inputByID = (id) => /** @type {HTMLInputElement} */ (byID(id));

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} name
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], 'autocomplete'>> & {autocomplete?: 'off'}} properties
 * @param {Child[]} children
 */
export function make(name, properties = {}, ...children) {
  const element = Object.assign(document.createElement(name), properties);
  element.append(...present(children));
  return element;
}

/** @param {string} kind @param {Record<string, string | number>} attributes @param {Child[]} children */
export function draw(kind, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', kind);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...present(children));
  return element;
}

/** Leaves an element alone if it would not change, so that focus and selection stay.
 * @param {HTMLElement} element @param {Child[]} children */
export function fill(element, ...children) {
  const wanted = /** @type {HTMLElement} */ (element.cloneNode());
  wanted.append(...present(children));
  if (!wanted.isEqualNode(element)) element.replaceChildren(...wanted.childNodes);
}

/** @param {string} label @param {() => unknown} act @param {Partial<HTMLButtonElement>} properties */
export function button(label, act, properties = {}) {
  return make('button', { type: 'button', onclick: () => void act(), ...properties }, label);
}

/** Runs work unless the control is at it already. Unlike `disabled`, this keeps the focus.
 * @param {HTMLElement} control @param {() => Promise<unknown>} work */
export async function whileBusy(control, work) {
  if (control.ariaDisabled === 'true') return;
  control.ariaDisabled = 'true';
  try {
    await work();
  } finally {
    control.ariaDisabled = null;
  }
}

/** @param {HTMLElement} form @param {() => unknown} act */
export function onSubmit(form, act) {
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    act();
  });
}

/** A first word with a dot in it is a host's name, and stays. @param {string} text */
export const capitalise = (text) => (/^\S+\.\S/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

/** Makes a sentence of a message, with what is in backquotes as code.
 * @param {string} message @returns {Child[]} */
export function sentence(message) {
  const text = capitalise(message) + (/[.?!]$/.test(message) ? '' : '.');
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? make('code', {}, part) : part));
}

/** @param {'good' | 'warn' | 'bad'} tone @param {string} title @param {string} message @param {Child[]} actions */
export function notice(tone, title, message, ...actions) {
  const text = make('p', { className: 'grow' }, title && make('strong', {}, title), ...(message ? sentence(message) : []));
  return make('div', { className: `notice ${tone}` }, text, ...actions);
}

/** @param {string | false | undefined} text @param {string} [tone] */
export const tag = (text, tone = '') => text && make('span', { className: `tag ${tone}` }, text);

/** A notice that a screen reader reads at once.
 * @param {string} title @param {string} message @param {Child[]} actions */
export function alarm(title, message, ...actions) {
  return Object.assign(notice('bad', title, message, ...actions), { role: 'alert' });
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byID('toast').textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byID('toast').replaceChildren(), toastTime);
}

/** Tells a screen reader what others can see. @param {string} text */
export function announce(text) {
  const log = byID('announcer');
  if (log.childElementCount >= maxAnnouncements) log.firstElementChild?.remove();
  log.append(make('p', {}, text));
}
