// Members' names and times, as the page shows them. A name is isolated, so that a right-to-left one moves nothing around it.

import { make } from './dom.js';

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [['day', 86_400_000], ['hour', 3_600_000], ['minute', 60_000]];
const relative = new Intl.RelativeTimeFormat('en');

/** @param {string} name */
export const nameText = (name) => name.trim() || '(no name)';

/** @param {string} name */
export const nameNode = (name) => make('bdi', { title: nameText(name) }, nameText(name));

/** For where only text can go. @param {string} name */
export const isolated = (name) => `\u2068${nameText(name)}\u2069`;

/** @param {string[]} names */
export const nameList = (names) => names.flatMap((name, i) => [i > 0 && ', ', nameNode(name)]);

/** Returns nothing for a time that is not known. @param {string | null | undefined} time */
export function ago(time) {
  const then = Date.parse(time ?? '');
  if (!(then > 0)) return '';
  const since = Date.now() - then;
  const [unit, length] = units.find(([, each]) => since >= 2 * each) ?? [];
  return unit && length ? relative.format(-Math.floor(since / length), unit) : 'just now';
}
