package cli

import (
	"context"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) quarantinesCommand() *cobra.Command {
	l := newQuestion()
	l.ReadsDefaults = true
	return l.addTo(&cobra.Command{
		Use:     "quarantines [REPO]",
		Aliases: []string{"quarantine"},
		Short:   "List the versions that are barred because they were reverted or failed",
		Long: `List the versions that are barred, and why. Going back from B to A bars every version above A up to B,
and so does an upgrade from A to B that fails in an observed cluster. A bar is listed while some cluster
has one of its versions or is below them.` + repoHelp,
		Example: `  pawl quarantines
  pawl quarantines --server 127.0.0.1:7420 -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, args, a.quarantines)
		},
	})
}

func (a *app) quarantines(ctx context.Context, s *session) error {
	heads, err := s.repositories(ctx)
	var scan *pawlv1.ScanResponse
	if err == nil && s.local {
		scan, err = s.Scan(ctx, &pawlv1.ScanRequest{})
	}
	if err != nil {
		return err
	}
	found := report.NewQuarantines()
	for _, head := range heads {
		s.progress.Show("Reading the history of " + head.GetRepository().GetName())
		stream, err := s.ListQuarantines(ctx, &pawlv1.ListQuarantinesRequest{RepositoryId: head.GetRepository().GetId(), Sweep: scan.GetSweep()})
		if err == nil {
			err = receive(stream.Recv, func(r *pawlv1.ListQuarantinesResponse) { found.Add(r, head.GetRepository().GetName()) })
		}
		if err != nil {
			return err
		}
	}
	s.progress.Clear()
	return ui.Print(a.printer(), found)
}
