package cli

import (
	"context"
	"path"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/releasename"
	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type diffOptions struct {
	repo    repoFlag
	release string
	cluster string
	to      string
}

func (a *app) diffCommand() *cobra.Command {
	var options diffOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "diff RELEASE",
		Short: "Show what an upgrade would change, and what its preflight finds",
		Long: `Render a release at its current version and at another version. Show the preflight's findings,
and the difference in each resource. Clusters that have the same result are shown together.` + releaseHelp,
		Example: `  pawl diff shop                # compare with the newest version that the policy allows
  pawl diff web/shop --cluster prod --to 2.0.0`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.release = args[0]
			mode := runMode{dryRun: true, command: runmode.Command{NoRounds: true}}
			return a.runOnRepository(command.Context(), local, mode, options.repo.asArgs(), options.run)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.cluster, "cluster", "", "show only this cluster")
	flags.StringVar(&options.to, "to", "",
		"the `version` to compare with (default: the newest that the policy allows, or else the latest)")
	options.repo.addTo(command)
	local.addFlagsTo(command)
	return command
}

func (o *diffOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	result := report.NewDiff()
	var known []*pawlv1.Release
	for _, repository := range repositories {
		releases, err := s.allReleases(ctx, repository.GetId(), generation)
		if err != nil {
			return err
		}
		known = append(known, releases...)
		request := &pawlv1.DiffRequest{
			RepositoryId: repository.GetId(),
			Sweep:        generation,
			Release:      o.release,
			Cluster:      o.cluster,
			To:           o.to,
		}
		if err := s.addComparisons(ctx, result, request, sourceAddresses(releases, o.release)); err != nil {
			return err
		}
	}
	if len(result.Comparisons) == 0 {
		return releaseNotFoundError(o.release, o.cluster, known)
	}
	return s.printAndCheck(result)
}

// sourceAddresses returns the chart sources of the releases that have the given name, in any namespace.
func sourceAddresses(releases []*pawlv1.Release, name string) []string {
	var addresses []string
	for _, release := range releases {
		isMeant := releasename.Means(name, release) || releasename.Describes(path.Base(name), release)
		if release.GetSource() != nil && isMeant {
			addresses = append(addresses, release.GetSource().GetAddress())
		}
	}
	return lists.Set(addresses)
}

// addComparisons adds the response to one diff request. Local services have not scanned anything yet, so they are first
// asked to scan the given sources and no others.
func (s *session) addComparisons(
	ctx context.Context, result *report.Diff, request *pawlv1.DiffRequest, sources []string,
) error {
	if s.isLocal && len(sources) > 0 {
		scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: request.GetRepositoryId(), Sources: sources})
		if err != nil {
			return err
		}
		request.Sweep = scan.GetSweep()
	}
	s.progress.Show("Rendering " + request.GetRelease())
	stream, err := s.Diff(ctx, request)
	if err != nil {
		return err
	}
	return receiveAll(stream, func(response *pawlv1.DiffResponse) { result.Add(response.GetComparison()) })
}
