package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const fromStdin = "-"

// secretFiles says what the file holds that each secret's flag names.
var secretFiles = map[string]string{"password": "the room's password", "token": "the relay's access token"}

// settingFlag keeps the text as typed, so that config judges every source alike.
type settingFlag struct {
	key  config.Key
	text string
}

func (f *settingFlag) String() string { return f.text }

func (f *settingFlag) Set(text string) error {
	if f.key.List && f.text != "" && text != "" {
		text = f.text + "," + text
	}
	f.text = text
	return nil
}

func (f *settingFlag) Type() string {
	if slices.Contains(f.key.Choices, "true") {
		return "bool"
	}
	return "string"
}

// addSettingFlags gives cmd a flag for each named key, or for all if none is
// named. A secret is never a flag, which other users could read: the password's
// is --password-file.
func addSettingFlags(cmd *cobra.Command, keys ...string) {
	for _, key := range config.Keys() {
		if key.Name == "invite" || len(keys) > 0 && !slices.Contains(keys, key.Name) {
			continue
		}
		name, value := strings.ReplaceAll(key.Name, "_", "-"), &settingFlag{key: key}
		if key.Secret {
			cmd.Flags().Var(value, name+"-file", "read "+secretFiles[key.Name]+" from `FILE`, or from standard input if it is -")
			continue
		}
		flag := cmd.Flags().VarPF(value, name, "", key.Help)
		if value.Type() == "bool" {
			flag.NoOptDefVal = "true"
		}
		// It fails only for a flag that is missing or registered twice.
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(key.Choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

// loadSettings combines the command's setting flags with its argument: nothing,
// a profile, an invite, or - for an invite on standard input.
func loadSettings(cmd *cobra.Command, args []string) (config.Settings, error) {
	flags := changedSettings(cmd)
	var (
		profile string
		err     error
	)
	switch joined := strings.Join(args, " "); {
	case joined == fromStdin && flags["password"] == fromStdin:
		err = fault.New(fault.BadUsage, "the invite and the password cannot both come from standard input").Fix("an invite needs no password")
	case flags["token"] == fromStdin && (joined == fromStdin || flags["password"] == fromStdin):
		err = fault.New(fault.BadUsage, "only one secret can come from standard input").Fix("give --token-file a file")
	case len(args) == 0:
	case joined == fromStdin:
		flags["invite"], err = readStdinSecret(cmd, "invite")
	case config.LooksLikeInvite(joined) && config.MissingProfile(args[0]) == nil:
		err = fault.Newf(fault.BadUsage, "%s is a profile, which cannot go with an invite", args[0]).Fix("give one of the two, or save the invite in the profile")
	case config.LooksLikeInvite(joined):
		flags["invite"] = joined
	case len(args) > 1:
		err = fault.Newf(fault.BadUsage, "expected one profile or invite, and got %d words", len(args)).
			Fix("put a name with spaces in quotes, and write a switch as --direct=false")
	case joined == "":
		// Most likely an unset shell variable, which must not select the default profile.
		err = fault.New(fault.BadUsage, "the argument is empty").Fix("give a profile or an invite")
	default:
		profile = joined
	}
	for _, key := range slices.Sorted(maps.Keys(secretFiles)) {
		if path, ok := flags[key]; ok && err == nil {
			flags[key], err = readSecretFile(cmd, key, path)
		}
	}
	if err != nil {
		return config.Settings{}, err
	}
	if open, _ := cmd.Flags().GetBool("open"); cmd.Name() == "rooms" || open && cmd.Name() == "connect" {
		return config.LoadOpen(profile, flags)
	}
	return config.Load(profile, flags)
}

func changedSettings(cmd *cobra.Command) map[string]string {
	flags := map[string]string{}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*settingFlag); ok {
			flags[value.key.Name] = value.text
		}
	})
	return flags
}

func readSecretFile(cmd *cobra.Command, key, path string) (string, error) {
	if path == fromStdin {
		return readStdinSecret(cmd, key)
	}
	file, err := os.Open(path)
	if err != nil {
		// The path is left out: it may be the secret itself, given by mistake.
		return "", fault.Newf(fault.BadUsage, "--%s-file cannot be opened (%v)", key, errors.Unwrap(err)).
			Fix("name a file that holds the %s, or - to type it", key)
	}
	defer file.Close()
	secret, err := config.ReadSecret(file)
	if err != nil {
		return "", fault.Newf(fault.BadUsage, "--%s-file %s %v", key, path, err)
	}
	return secret, nil
}

// readStdinSecret reads a pipe to its end, or asks a terminal for one unseen line.
func readStdinSecret(cmd *cobra.Command, what string) (string, error) {
	ctx, stop := interruptible(cmd)
	defer stop()
	input := cmd.InOrStdin()
	read := func() (string, error) { return config.ReadSecret(input) }
	if fd, state := terminalOf(input); state != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Enter the %s (it is not shown): ", what)
		defer fmt.Fprintln(cmd.ErrOrStderr())
		// Ctrl-C abandons the read while echo is off.
		defer func() { _ = term.Restore(fd, state) }()
		read = func() (string, error) {
			line, err := term.ReadPassword(fd)
			if err != nil && !errors.Is(err, io.EOF) {
				return "", fmt.Errorf("cannot be read: %w", err)
			}
			return config.ReadSecret(bytes.NewReader(line))
		}
	}
	var (
		text string
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		text, err = read()
	}()
	select {
	case <-ctx.Done():
		return "", fault.New(fault.Cancelled, "cancelled while waiting for the "+what)
	case <-done:
	}
	if err != nil {
		return "", fault.Newf(fault.BadUsage, "expected the %s on standard input, which %v", what, err)
	}
	return text, nil
}

// terminalOf returns a nil state if input is not a terminal.
func terminalOf(input io.Reader) (fd int, state *term.State) {
	if file, ok := input.(*os.File); ok {
		fd = int(file.Fd())
		state, _ = term.GetState(fd)
	}
	return fd, state
}

// completeProfiles completes a command's first argument with the saved profiles.
func completeProfiles(_ *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	profiles, _ := config.ListProfiles() // a shell has nowhere to show an error
	var names []cobra.Completion
	for _, profile := range profiles {
		if !profile.Misnamed && strings.HasPrefix(strings.ToLower(profile.Name), strings.ToLower(prefix)) {
			names = append(names, profile.Name)
		}
	}
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
