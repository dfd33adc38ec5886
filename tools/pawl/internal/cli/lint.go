package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/schema"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) lintCommand() *cobra.Command {
	l := newQuestion()
	l.ReadsDefaults = true
	l.Unobserved = true
	var isStrict bool
	command := &cobra.Command{
		Use:   "lint [REPO]",
		Short: "Find mistakes in annotations and pawl.yaml",
		Long: `Say what is misspelt, matches nothing or has no effect, and how to mend it. It exits 1 on
an error. A chart is fetched only where an image with a policy depends on its defaults.` + repoHelp,
		Example: `  pawl lint
  pawl lint -o github          # in a workflow, annotates the pull request`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.onRepository(command.Context(), l, args, func(ctx context.Context, s *session) error { return a.lint(ctx, s, isStrict) })
		},
	}
	command.Flags().BoolVar(&isStrict, "strict", false, "fail on warnings too")
	return l.addTo(command)
}

func (a *app) lint(ctx context.Context, s *session, isStrict bool) error {
	heads, sweep, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	linted := report.NewLinted(isStrict)
	for _, head := range heads {
		id := head.GetRepository().GetId()
		s.progress.Show("Reading " + head.GetRepository().GetName())
		read, err := s.ListReleases(ctx, &pawlv1.ListReleasesRequest{RepositoryId: id, Sweep: sweep, PageSize: 1})
		if err != nil {
			return err
		}
		linted.AddRepository(head.GetRepository(), read.GetRevision(), read.GetError())
		if read.GetError() != "" {
			continue
		}
		stream, err := s.Lint(ctx, &pawlv1.LintRequest{RepositoryId: id, Sweep: sweep})
		if err == nil {
			err = receive(stream.Recv, linted.Add)
		}
		if err != nil {
			return err
		}
	}
	s.progress.Clear()
	return cmp.Or(ui.Print(a.printer(), linted), linted.Failure())
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of pawl.yaml",
		Example: `  pawl schema > pawl.schema.json   # then, in pawl.yaml: # yaml-language-server: $schema=pawl.schema.json`,
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(schema.PolicyFile)
			return err
		},
	}
}
