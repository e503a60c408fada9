package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/ghostlan/ghostlan/internal/app/service"
)

// serviceHooks are run by the setup program, never by players.
func serviceHooks() []*cobra.Command {
	return []*cobra.Command{
		setupHook("setup-install", func(ctx context.Context, out io.Writer) error {
			return service.Install(ctx, service.InstallOptions{Out: out})
		}),
		setupHook("setup-uninstall", service.Uninstall),
	}
}

// setupHook writes all that it has to say to a new file, in the UTF-16 that the setup program shows.
func setupHook(name string, act func(context.Context, io.Writer) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " LOG", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := os.Create(args[0]) // it stays open for the error that Main prints
			if err != nil {
				return err
			}
			log := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Writer(file)
			cmd.SetErr(log)
			return act(cmd.Context(), log)
		},
	}
}
