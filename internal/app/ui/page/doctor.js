// The doctor's report.

import { call, problemOf } from './api.js';
import { alarm, byID, capitalise, fill, make, notice, plural, toast, whileBusy } from './dom.js';
import { remedyButtons } from './remedies.js';

// The browser may first ask where to put the file.
const downloadTime = 60_000;

/** @param {string} check */
const checkName = (check) => (['dht', 'udp', 'nat', 'mtu'].includes(check) ? check.toUpperCase() : check);

/** @param {string} title @param {string} tone @param {string[]} lines */
function checkList(title, tone, lines) {
  return lines.length > 0 && make('div', { className: 'card' }, make('h2', { className: 'small' }, title),
    make('ul', { className: `checks ${tone}` }, ...lines.map((line) => make('li', {}, line))));
}

/** @param {api.Announcement} announcement */
function announcementText({ port, sent, program, heard_from: heard }) {
  const ours = sent > 0 ? `${sent} sent to the room${program ? ` by ${program}` : ''}` : 'none sent';
  const theirs = heard?.length ? `heard from ${heard.map(({ name }) => name).join(', ')}` : 'none heard';
  return `UDP ${port}: ${ours}; ${theirs}.`;
}

/** @param {string} text @param {string} tone */
function setVerdict(text, tone) {
  fill(byID('verdict'), text);
  byID('verdict').className = `verdict ${tone}`;
}

/** Gives each reason once, as the command does. @param {api.Check[]} skipped */
function reasons(skipped) {
  return [...new Set(skipped.map(({ message }) => message))]
    .map((reason) => `${capitalise(skipped.filter(({ message }) => message === reason).map(({ check }) => checkName(check)).join(', '))}: ${reason}`);
}

/** @param {api.Diagnosis} report */
function showReport({ findings, passed, skipped, announcements, profile, saw_a_game: sawAGame, bug_report: file }) {
  const broken = findings.filter(({ severity }) => severity === 'broken').length;
  const warnings = findings.length - broken;
  const counts = [broken > 0 && plural(broken, 'problem'), warnings > 0 && plural(warnings, 'warning')].filter(Boolean).join(' and ');
  const verdict = counts ? `Found ${counts}` : sawAGame ? 'Found nothing wrong' : 'Found nothing wrong in the set-up, but no game was checked';
  setVerdict(verdict + (profile ? ` (profile ${profile})` : ''), broken ? 'bad' : warnings ? 'warn' : sawAGame ? 'good' : '');
  const applied = () => !byID('doctor').hidden && examine();
  fill(byID('report'),
    ...findings.map(({ severity, message, fix, remedies }) => notice(severity === 'broken' ? 'bad' : 'warn', message, fix, ...remedyButtons(remedies, { profile, applied }))),
    checkList('Games’ announcements', '', announcements.map(announcementText)),
    checkList('Passed', 'good', passed.map(({ message }) => message)),
    checkList('Not checked', '', reasons(skipped)));
  byID('save-report').hidden = false;
  byID('save-report').onclick = () => save(file);
}

/** @param {string} content */
function save(content) {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/json' }));
  make('a', { href, download: `ghostlan-report-${new Date().toISOString().slice(0, 10)}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), downloadTime);
  toast('It has no secrets, public addresses or members’ names, but does name programs.');
}

export function examine() {
  return whileBusy(byID('examine'), async () => {
    setVerdict('Checking…', '');
    fill(byID('report'));
    await call('doctor', {}).then(showReport, (error) => {
      setVerdict('', '');
      fill(byID('report'), alarm('The check could not be made', problemOf(error).message));
    });
  });
}

byID('examine').onclick = examine;
