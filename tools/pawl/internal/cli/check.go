package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) checkCommand() *cobra.Command {
	l := newQuestion()
	var base string
	var isStrict bool
	command := &cobra.Command{
		Use:   "check [REPO] --base REF",
		Short: "Preflight the versions and values that differ from another commit",
		Long: `Preflight each release whose version or values differ from REF, whoever changed them. It
needs no policy, and exits 1 on a blocking finding. -o markdown fits a pull request comment.` + repoHelp,
		Example: `  pawl check --base origin/main
  pawl check --base "$(git merge-base origin/main HEAD)" --strict -o markdown > comment.md`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if base == "" {
				return usageError{errors.New("--base is needed: the branch, tag or commit to compare with")}
			}
			return a.onRepository(command.Context(), l, args, func(ctx context.Context, s *session) error { return a.check(ctx, s, base, isStrict) })
		},
	}
	command.Flags().StringVar(&base, "base", "", "the branch, tag or commit to compare with (`REF`)")
	command.Flags().BoolVar(&isStrict, "strict", false, "fail on unverified releases too")
	return l.addTo(command)
}

func (a *app) check(ctx context.Context, s *session, base string, isStrict bool) error {
	heads, sweep, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	if len(heads) != 1 {
		return usageError{errors.New("there are several repositories; name one")}
	}
	id := heads[0].GetRepository().GetId()
	s.progress.Show("Reading " + base)
	earlier, err := s.ReadRevision(ctx, &pawlv1.ReadRevisionRequest{RepositoryId: id, Ref: base})
	if err != nil {
		return err
	}
	s.progress.Show("Rendering what has changed")
	checked := report.NewChecked(earlier.GetRevision(), isStrict)
	stream, err := s.Check(ctx, &pawlv1.CheckRequest{RepositoryId: id, Sweep: sweep, BaseBlob: earlier.GetInventoryBlob()})
	if err == nil {
		err = receive(stream.Recv, checked.Add)
	}
	s.progress.Clear()
	if err != nil {
		return err
	}
	return cmp.Or(ui.Print(a.printer(), checked), checked.Failure())
}
