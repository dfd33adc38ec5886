package world

import (
	"context"
	"os"

	"github.com/pawl-dev/pawl/internal/localtoken"
	"github.com/pawl-dev/pawl/internal/runmode"
	"github.com/pawl-dev/pawl/pkg/client"
	"github.com/pawl-dev/pawl/services/embedded"
)

// Embed runs Pawl on a directory inside this process, and returns its client. Pawl writes nothing, and shows Secrets.
func Embed(t T, dir string) *client.Client {
	t.Helper()
	options := embedded.Options{Repositories: []string{dir}, Once: true, DryRun: true, DataDir: t.TempDir()}
	pawl, err := embedded.StartCommand(context.Background(), options, runmode.Command{ShowSecrets: true})
	Must(t, err)
	t.Cleanup(func() { Must(t, pawl.Close()) })
	return client.New(pawl.Conn())
}

// Dial connects to a running Pawl with the token of the user who runs it.
func Dial(t T, address string) *client.Client {
	t.Helper()
	Must(t, os.Setenv(localtoken.DirVariable, TokenDir()))
	dialed, err := client.Dial(address, client.Options{})
	Must(t, err)
	t.Cleanup(func() { _ = dialed.Close() })
	return dialed
}
