// Starts the page, and chooses its screen.

import { addressHasSecret, problemOf, signIn, watch } from './api.js';
import { examine } from './doctor.js';
import { byID, fill } from './dom.js';
import './failure.js';
import './home.js';
import { searchAgain } from './lobby.js';
import './profiles.js';
import './room.js';
import './saved.js';
import { changes, clearFailure, focusHeading, loadSettings, nobodyAnswers, state } from './state.js';

/** The first tab stands for every other screen. @type {Record<string, string>} */
const tabOfScreen = { doctor: 'doctor-tab', lobby: 'more-tab', profiles: 'more-tab' };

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

/** Returns a label and its tone, which is green only while a friend can be reached. @param {string} play */
function stateLabel(play) {
  const { status } = state.view;
  if (play === 'down') return ['Service not answering', 'bad'];
  if (!status) return ['', ''];
  if (play === 'home') return ['Not in a room', ''];
  if (play === 'joining') return ['Connecting', 'warn'];
  if (status.error?.code === 'offline') return ['Offline', 'bad'];
  if (status.error?.code === 'room_closed') return ['Room closed', 'bad'];
  if (status.state === 'reconnecting') return ['Reconnecting', 'warn'];
  if (nobodyAnswers(status)) return ['Nobody answers', 'bad'];
  return status.peers.length > 0 ? ['Connected', 'good'] : ['Waiting for friends', ''];
}

function showScreen() {
  const play = ended ? 'ended' : playScreen();
  const chosen = [play === 'room' && 'home', ...Object.keys(tabOfScreen)].find((name) => !ended && location.hash === `#${name}`);
  const screen = chosen || play;
  const [label, tone] = stateLabel(play);
  fill(byID('state'), label);
  byID('state').className = `pill ${tone}`;
  document.title = play === 'room' ? `${state.view.status?.room} · ${label} · Ghostlan` : 'Ghostlan';
  if (screen === shown) return;

  const tab = tabOfScreen[screen] ?? 'play-tab';
  for (const link of byID('tabs').querySelectorAll('a')) link.ariaCurrent = link.id === tab ? 'page' : null;
  for (const link of byID('more').querySelectorAll('a')) link.ariaCurrent = link.hash === `#${screen}` ? 'page' : null;
  byID('more').hidden = tab !== 'more-tab';
  if (shown === 'down') clearFailure();
  for (const section of document.querySelectorAll('section')) section.hidden = section.id !== screen;
  if (shown && !document.querySelector('dialog')) focusHeading();
  shown = screen;
  if (screen === 'doctor') examine();
  if (screen === 'lobby') searchAgain();
  if (screen === 'home' || screen === 'profiles') loadSettings().catch(problemOf);
}

function end() {
  ended = true;
  byID('tabs').hidden = true;
  for (const dialog of document.querySelectorAll('dialog')) dialog.remove();
  clearFailure();
  fill(byID('failed-join'));
  state.view = {};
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
  // Until now, a tab's link would have replaced the secret in the address.
  byID('tabs').hidden = false;
  fill(byID('version'), `Ghostlan ${state.setup.version}`);
  watch((view) => {
    if (view.status?.room !== state.view.status?.room) clearFailure();
    state.view = view;
    showScreen();
    changes.dispatchEvent(new Event('view'));
  }, end);
  // Browsers are slower to freeze or discard a tab that holds a lock.
  navigator.locks?.request('open', { mode: 'shared' }, () => new Promise(() => {}));
} catch {
  end();
}
