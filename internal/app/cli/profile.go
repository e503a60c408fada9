package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const maxProfileArgs = 64

// profileReport is a profile in the JSON of every subcommand but show.
type profileReport struct {
	Name    string       `json:"name"`
	Path    string       `json:"path"`
	Error   *fault.Error `json:"error,omitempty"`
	Dropped []string     `json:"dropped,omitempty"`
	Notes   []string     `json:"notes,omitempty"`
	Kept    string       `json:"kept,omitempty"`
}

func reportProfile(profile config.Profile) profileReport {
	return profileReport{Name: profile.Name, Path: profile.Path, Error: fault.From(profile.Problem), Dropped: profile.Dropped, Notes: profile.Notes, Kept: profile.Kept}
}

func newProfileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile",
		Short: "Save settings under a name",
		Long: `A profile is a file of settings, so that "ghostlan connect NAME" is all you type.
The profile named default is used when a command names none.`,
		Example: `  ghostlan profile set doom room=SK8ER42 game_port=2342
  ghostlan connect doom`,
		// Without these, cobra answers a mistyped subcommand with help and success.
		Args: profileArgs(0, 0, "list, show, set, repair, rename or remove"),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newProfileListCommand(), newProfileShowCommand(), newProfileSetCommand(), newProfileRepairCommand(), newProfileRenameCommand(), newProfileRemoveCommand())
	for _, sub := range cmd.Commands() {
		jsonFlag(sub)
	}
	return cmd
}

// profileArgs does not quote the arguments, as cobra would: one may be a secret.
func profileArgs(least, most int, wanted string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fault.Newf(fault.BadUsage, "%s takes %s", cmd.CommandPath(), wanted).Fix("see %s --help", cmd.CommandPath())
		}
		return nil
	}
}

func newProfileListCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "list",
		Short:             "List the profiles, and what is wrong with any",
		Example:           "  ghostlan profile list --json",
		Args:              profileArgs(0, 0, "no arguments"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			profiles, err := config.ListProfiles()
			reports := make([]profileReport, len(profiles))
			for i, profile := range profiles {
				reports[i] = reportProfile(profile)
			}
			return report(cmd, reports, err, func(out io.Writer) {
				if len(reports) == 0 {
					cmd.PrintErrln("No profiles yet. Make one with: ghostlan profile set NAME room=CODE")
				}
				table := newTable(out)
				for _, profile := range reports {
					detail := profile.Path
					if profile.Error != nil {
						detail = "broken: " + profile.Error.Message
					}
					fmt.Fprintf(table, "%s\t%s\n", profile.Name, detail)
				}
				table.Flush()
			})
		},
	}
}

func newProfileShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [NAME]",
		Short: "Show the settings that connect would use",
		Long: `Show a profile's settings after flags, GHOSTLAN_<KEY> variables and defaults are
applied. The password, the token and the invite are masked. An invite can stand
for NAME.`,
		Example: `  ghostlan profile show doom
  ghostlan profile show doom --game-port 2343 --json`,
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := loadSettings(cmd, args)
			if err != nil {
				return err
			}
			values, texts := settings.Shown()
			if wantsJSON(cmd) {
				return printJSON(cmd, values)
			}
			texts["room"] = cmp.Or(settings.Room, "(assigned by the relay)")
			texts["address"] = cmp.Or(settings.Address, "(automatic)")
			if settings.TLSPort == 0 {
				texts["tls_port"] = "off"
			}
			table := newTable(cmd.OutOrStdout())
			for _, key := range config.Keys() {
				fmt.Fprintf(table, "%s\t%s\n", key.Name, cmp.Or(texts[key.Name], "(none)"))
			}
			table.Flush()
			return nil
		},
	}
	addSettingFlags(cmd)
	return cmd
}

func newProfileSetCommand() *cobra.Command {
	var long strings.Builder
	long.WriteString(`Change a profile, or make it. Nothing is saved unless every value is good.

KEY= removes a key. The exception is resolvers=, which turns resolvers off;
resolvers=default removes that key. password=-, token=- and invite=- read
standard input, which keeps the secret out of your shell's history. Commas
separate a list. A new relay removes the old one's token, fallback, tls_port,
tls_pin and relay_key, unless they are given with it.

Keys:`)
	for _, key := range config.Keys() {
		fmt.Fprintf(&long, "\n  %-12s %s", key.Name, strings.ReplaceAll(key.Help, "`", ""))
	}
	return &cobra.Command{
		Use:   "set NAME KEY=VALUE...",
		Short: "Make or change a profile",
		Long:  long.String(),
		Example: `  ghostlan profile set doom relay=relay.example.net room=SK8ER42 game_port=2342
  ghostlan profile set default name=Alice
  ghostlan profile set friday invite=-
  ghostlan profile set doom room=`,
		Args:              profileArgs(2, maxProfileArgs, "a name and one KEY=VALUE for each change"),
		ValidArgsFunction: completeAssignments,
		RunE:              saveWith(config.SetProfile),
	}
}

func newProfileRepairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repair NAME [KEY=VALUE...]",
		Short: "Mend a profile's syntax and misspelt keys",
		Long: `Write a broken profile again as it was most likely meant, and say what changed.
The file as it was is kept beside it. A value that is wrong, or a secret that
could be read in two ways, must be given as KEY=VALUE, or nothing is saved.`,
		Example:           "  ghostlan profile repair doom\n  ghostlan profile repair doom password=-",
		Args:              profileArgs(1, maxProfileArgs, "a name, and any KEY=VALUE to change"),
		ValidArgsFunction: completeAssignments,
		RunE:              saveWith(config.ReviseProfile),
	}
}

func saveWith(save func(string, map[string]string) (config.Profile, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		values, err := readAssignments(cmd, args[1:])
		if err != nil {
			return err
		}
		profile, err := save(args[0], values)
		return printProfileChange(cmd, "Saved", profile, err)
	}
}

func newProfileRenameCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rename NAME|FILE NEW",
		Short:             "Give a profile another name",
		Example:           "  ghostlan profile rename doom friday\n  ghostlan profile rename 'doom (2).toml' doom2",
		Args:              profileArgs(2, 2, "a profile's name or its file's, and the new name"),
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			profile, err := config.RenameProfile(args[0], args[1])
			return printProfileChange(cmd, "Renamed to", profile, err)
		},
	}
}

func readAssignments(cmd *cobra.Command, args []string) (map[string]string, error) {
	values := map[string]string{}
	for i, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok {
			return nil, fault.Newf(fault.BadUsage, "word %d after the profile's name is not KEY=VALUE", i+1).
				Fix("put no spaces around =, and quotes around a value with spaces")
		}
		key = strings.ToLower(strings.TrimSpace(key))
		if _, repeated := values[key]; repeated {
			return nil, fault.Newf(fault.BadUsage, "word %d after the profile's name repeats a key", i+1).
				Fix("give each once, with commas between the items of a list")
		}
		values[key] = value
	}
	for _, key := range config.Keys() {
		if key.Secret && values[key.Name] == fromStdin {
			secret, err := readStdinSecret(cmd, key.Name)
			if err != nil {
				return nil, err
			}
			values[key.Name] = secret
		}
	}
	return values, nil
}

func completeAssignments(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeProfiles(cmd, args, prefix)
	}
	var words []cobra.Completion
	directive := cobra.ShellCompDirectiveNoFileComp
	for _, key := range config.Keys() {
		start := key.Name + "="
		if strings.HasPrefix(prefix, start) {
			for _, choice := range key.Choices {
				if strings.HasPrefix(start+choice, prefix) {
					words = append(words, start+choice)
				}
			}
		} else if strings.HasPrefix(start, prefix) {
			words = append(words, cobra.CompletionWithDesc(start, strings.ReplaceAll(key.Help, "`", "")))
			directive |= cobra.ShellCompDirectiveNoSpace
		}
	}
	return words, directive
}

func newProfileRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME|FILE",
		Short:             "Delete a profile",
		Example:           "  ghostlan profile remove doom",
		Args:              profileArgs(1, 1, "one profile's name"),
		ValidArgsFunction: completeProfiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			profile, err := config.RemoveProfile(args[0])
			return printProfileChange(cmd, "Removed", profile, err)
		},
	}
}

func printProfileChange(cmd *cobra.Command, verb string, profile config.Profile, err error) error {
	if err != nil {
		return err
	} else if wantsJSON(cmd) {
		return printJSON(cmd, reportProfile(profile))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), verb, profile.Path)
	for _, note := range profile.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), sentence(note)+".")
	}
	if profile.Kept != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "The file as it was is", profile.Kept)
	}
	if len(profile.Dropped) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "Removed along with the old relay:", strings.Join(profile.Dropped, ", "))
	}
	if profile.Problem != nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "It still has a mistake:", profile.Problem)
	}
	return err
}
