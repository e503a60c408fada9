//go:build lab && linux

package lab

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that was started in a host.
type Process struct {
	lab            *Lab
	title          string
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// Result is what a finished program left.
type Result struct {
	Command        string
	Stdout, Stderr string
	ExitCode       int // -1 if a signal ended it
}

func (r Result) String() string {
	return fmt.Sprintf("%s (exit status %d)\n%s%s", r.Command, r.ExitCode, r.Stdout, r.Stderr)
}

// Decode reads the JSON that a successful program printed.
func Decode[T any](t testing.TB, r Result) T {
	t.Helper()
	var value T
	if r.ExitCode != 0 {
		t.Fatalf("failed: %v", r)
	}
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		t.Fatalf("%v in the output of %v", err, r)
	}
	return value
}

// Start runs a program in the background. It is killed when the test ends, and
// its output is shown if the test failed.
func (h *Host) Start(program string, args ...string) *Process {
	h.lab.t.Helper()
	p := h.launch(program, args)
	h.lab.journal.add(p)
	return p
}

// Run runs a program to its end, whatever its exit status.
func (h *Host) Run(program string, args ...string) Result {
	h.lab.t.Helper()
	return h.Start(program, args...).Wait()
}

// MustRun runs a program that must succeed, and returns its standard output.
func (h *Host) MustRun(program string, args ...string) string {
	h.lab.t.Helper()
	result := h.Run(program, args...)
	if result.ExitCode != 0 {
		h.lab.t.Fatalf("failed: %v", result)
	}
	return result.Stdout
}

func (h *Host) launch(program string, args []string) *Process {
	h.lab.t.Helper()
	p := &Process{
		lab:    h.lab,
		title:  fmt.Sprintf("%s (uid %d): %s %s", h.name, h.uid, program, strings.Join(args, " ")),
		cmd:    exec.Command(h.lab.Program(program), args...),
		exited: make(chan struct{}),
	}
	p.cmd.Dir = homeDir
	p.cmd.Env = append([]string{
		"PATH=" + searchPath(),
		"HOME=" + homeDir,
		"GHOSTLAN_SOCKET=" + SocketPath,
		"SUDO_UID=0", // the tests' sockets are root's, whoever has logged in to run them
		"GHOSTLAN_STATE_DIR=" + StateDir,
		"GHOSTLAN_CONFIG_DIR=" + ConfigDir,
		"GHOSTLAN_DHT=none", // so that not even a name of the public DHT is asked for
		"GORACE=atexit_sleep_ms=0",
	}, h.env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(h.stdin), &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: h.uid, Gid: h.uid}}
	// A child that outlives the program holds its output open.
	p.cmd.WaitDelay = 5 * time.Second
	h.Do(p.cmd.Start)
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	h.lab.t.Cleanup(p.Kill)
	return p
}

// PID is the process's id, as the test and every host see it.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the program has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal goes to the program and its children, as Ctrl-C in a terminal does.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal)
	}
}

// Kill ends the program without warning, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() Result {
	p.lab.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the program to exit.
func (p *Process) Wait() Result {
	p.lab.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		// This makes a Go program print where it is stuck.
		p.Signal(syscall.SIGQUIT)
		select {
		case <-p.exited:
		case <-time.After(time.Second):
		}
		p.lab.t.Fatalf("%s: still running after %v", p.title, Patience)
	}
	return p.result()
}

func (p *Process) result() Result {
	return Result{p.title, p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// Output is the standard output so far, followed by the standard error.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// WaitForOutput waits until the program has printed the text.
func (p *Process) WaitForOutput(text string) {
	p.lab.t.Helper()
	p.waitUntil(fmt.Sprintf("prints %q", text), func() bool { return strings.Contains(p.Output(), text) })
}

// waitUntil is Eventually, but gives up as soon as the program has exited.
func (p *Process) waitUntil(what string, holds func() bool) {
	p.lab.t.Helper()
	p.lab.Eventually(p.title+" "+what, func() bool {
		p.lab.t.Helper()
		running, done := p.Running(), holds()
		if !running && !done {
			p.lab.t.Fatalf("exited before it %s: %v", what, p.result())
		}
		return done
	})
}

// output collects a stream while the test reads it.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
