// Starts the page, and chooses its screen.

import { addressHasSecret, problemOf, signIn, watch } from './api.js';
import { examine } from './doctor.js';
import { byID, fill } from './dom.js';
import './home.js';
import './lobby.js';
import './profiles.js';
import './room.js';
import './saved.js';
import { changes, clearFailure, focusHeading, loadSettings, refusals, showFailure, state } from './state.js';

/** @type {Record<string, [string, string]>} */
const stateLabels = {
  home: ['Not in a room', ''],
  joining: ['Connecting', 'warn'],
  connected: ['Connected', 'good'],
  reconnecting: ['Reconnecting', 'warn'],
  down: ['Service not answering', 'bad'],
};

let shown = '';
let ended = false;

/** The screen behind the first tab. */
function playScreen() {
  const { status, down, steps } = state.view;
  if (down) return 'down';
  if (steps || status?.state === 'connecting') return 'joining';
  if (!status) return '';
  return status.state === 'disconnected' ? 'home' : 'room';
}

function showScreen() {
  const play = playScreen();
  // Outside a room, the first tab is home.
  byID('home-tab').hidden = play !== 'room';
  const tab = [play === 'room' && 'home', 'lobby', 'profiles', 'doctor'].find((name) => location.hash === `#${name}`) || undefined;
  const status = state.view.status;
  const [label, tone] = (!ended && stateLabels[play === 'room' && status ? status.state : play]) || ['', ''];
  fill(byID('state'), label);
  byID('state').className = `pill ${tone}`;
  fill(byID('play-tab'), play === 'room' ? 'Room' : 'Play');
  document.title = play === 'room' && !ended ? `${status?.room} · ${label} · Ghostlan` : 'Ghostlan';
  for (const link of byID('tabs').querySelectorAll('a')) link.ariaCurrent = link.hash === `#${tab ?? 'play'}` ? 'page' : null;

  const screen = ended ? 'ended' : tab ?? play;
  if (screen === shown) return;
  if (shown === 'down') clearFailure();
  for (const section of document.querySelectorAll('section')) section.hidden = section.id !== screen;
  if (shown && !document.querySelector('dialog')) focusHeading();
  shown = screen;
  if (screen === 'doctor') examine();
  if (screen === 'home' || screen === 'profiles') loadSettings().catch(problemOf);
}

/** Says why this PC is in no room, once. A join that this page began reports for itself. @param {Partial<api.View>} before */
function explainEnding(before) {
  const { status } = state.view;
  if (status?.state !== 'disconnected' || !status.error || status.error.code === 'cancelled' || before.steps || before.status?.state === 'disconnected') return;
  showFailure(refusals[status.error.code] ?? 'The last try to connect failed', status.error);
}

function end() {
  ended = true;
  byID('tabs').hidden = true;
  for (const dialog of document.querySelectorAll('dialog')) dialog.remove();
  clearFailure();
  showScreen();
}

byID('tabs').onclick = clearFailure;

addEventListener('hashchange', () => {
  if (addressHasSecret()) return location.reload();
  showScreen();
  changes.dispatchEvent(new Event('view'));
});

try {
  await signIn();
  await loadSettings();
  fill(byID('version'), `Ghostlan ${state.setup.version}`);
  watch((view) => {
    const before = state.view;
    state.view = view;
    showScreen();
    explainEnding(before);
    changes.dispatchEvent(new Event('view'));
  }, end);
  // Browsers are slower to freeze or discard a tab that holds a lock.
  navigator.locks?.request('open', { mode: 'shared' }, () => new Promise(() => {}));
} catch {
  end();
}
