package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

var errPolicyExists = errors.New("pawl.yaml exists already, and pawl init never overwrites it; " +
	"to see what it would propose, add --dry-run")

type initOptions struct {
	// repo is the REPO argument, or "".
	repo   string
	with   []string
	dryRun bool
}

func (a *app) initCommand() *cobra.Command {
	var options initOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "init [REPO]",
		Short: "Write a first pawl.yaml",
		Long: `Write a commented pawl.yaml with the clusters that Pawl finds, waves that it proposes from their
names, and a cautious policy. Carry over what a Renovate configuration and Flux's ImagePolicies
say, and list what could not be carried over.

The command asks no chart source or registry, commits nothing, and never overwrites a pawl.yaml.

REPO is a directory (the default is .). With --dry-run it may also be a bare repository or a git URL.`,
		Example: `  pawl init --dry-run
  pawl init && pawl plan`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeDirectories,
		RunE: func(command *cobra.Command, args []string) error {
			if a.server != "" {
				return usageErrorf("init writes a file on this machine, " +
					"so it does not work through --server or PAWL_SERVER")
			}
			options.repo = optionalArg(args)
			options.with = local.services.With
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true, Unobserved: true}}
			return a.runLocally(command.Context(), local, mode, args, options.run)
		},
	}
	command.Flags().BoolVar(&options.dryRun, "dry-run", false, "print the file, and write nothing")
	local.addFlagsTo(command)
	return command
}

func (o *initOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	if len(repositories) > 1+len(o.with) {
		return usageErrorf("there are several repositories; name the one that is to get a pawl.yaml")
	}
	s.progress.Show("Reading " + repositories[0].GetName())
	request := &pawlv1.DraftPolicyRequest{RepositoryId: repositories[0].GetId(), Sweep: generation}
	draft, err := s.DraftPolicy(ctx, request)
	if err != nil {
		return err
	}
	result := report.NewInitialized(draft, o.repo, o.with)
	if !o.dryRun {
		if err := writePolicy(draft); err != nil {
			return err
		}
		result.Written = true
	}
	return s.print(result)
}

// writePolicy creates pawl.yaml. It fails if anything has that name, even a link that leads nowhere.
func writePolicy(draft *pawlv1.DraftPolicyResponse) error {
	if draft.GetDirectory() == "" {
		return usageErrorf("init writes into a directory; clone the repository first, or add --dry-run")
	}
	if draft.GetExists() {
		return errPolicyExists
	}
	path := filepath.Join(draft.GetDirectory(), "pawl.yaml")
	//nolint:gosec // The file is in the directory that the user has named, and is meant to be committed.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return errPolicyExists
	}
	if err != nil {
		return err
	}
	_, writeErr := file.WriteString(draft.GetPolicy())
	if err := errors.Join(writeErr, file.Close()); err != nil {
		// A part of the file might be a valid policy that lacks its restrictions.
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
