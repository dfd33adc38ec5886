package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/runmode"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
)

type explainOptions struct {
	repo    repoFlag
	release string
	cluster string
	at      time.Time
}

func (a *app) explainCommand() *cobra.Command {
	var options explainOptions
	local := newSingleRunOptions()
	command := &cobra.Command{
		Use:   "explain RELEASE",
		Short: "Say why a release's chart and images are at their versions",
		Long: `For a release's chart and for each of its images, say where the version is set, which policy
applies, why each newer version is or is not chosen, and what would change the decision.

RELEASE is NAME or NAMESPACE/NAME, of a HelmRelease, an Application or a workload. If nothing
has that name, it may be a Helm release's name or a chart's.`,
		Example: `  pawl explain shop
  pawl explain web/shop --cluster prod --repo ../fleet -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			options.release = args[0]
			mode := runMode{dryRun: true, at: options.at, command: runmode.Command{NoRounds: true, ReadsDefaults: true}}
			return a.runOnRepository(command.Context(), local, mode, options.repo.asArgs(), options.run)
		},
	}
	command.Flags().StringVar(&options.cluster, "cluster", "", "show only this cluster")
	options.repo.addTo(command)
	local.addAtFlag(&options.at)
	local.addFlagsTo(command)
	return command
}

func (o *explainOptions) run(ctx context.Context, s *session) error {
	repositories, generation, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	s.progress.Show("Deciding updates for " + o.release)
	result := report.NewExplained()
	for _, repository := range repositories {
		explanations, err := s.explainWithScans(ctx, &pawlv1.ExplainRequest{
			RepositoryId: repository.GetId(),
			Sweep:        generation,
			Release:      o.release,
			Cluster:      o.cluster,
		})
		if err != nil {
			return err
		}
		for _, explanation := range explanations {
			result.Add(explanation, repository.GetName())
		}
	}
	if len(result.Explanations) > 0 {
		return s.printAndCheck(result)
	}

	var known []*pawlv1.Release
	for _, repository := range repositories {
		releases, err := s.allReleases(ctx, repository.GetId(), generation)
		if err != nil {
			return err
		}
		known = append(known, releases...)
	}
	return releaseNotFoundError(o.release, o.cluster, known)
}

// explainWithScans asks for explanations. While the response names sources that have not been scanned, it has just
// those sources scanned and asks again.
func (s *session) explainWithScans(ctx context.Context, request *pawlv1.ExplainRequest) ([]*pawlv1.Explanation, error) {
	for {
		explanations, unscanned, err := s.explainOnce(ctx, request)
		if err != nil || len(unscanned) == 0 {
			return explanations, err
		}
		scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: request.GetRepositoryId(), Sources: unscanned})
		if status.Code(err) == codes.PermissionDenied {
			// A viewer may not request scans, and gets the explanations that are possible without them.
			return explanations, nil
		}
		if err != nil {
			return nil, err
		}
		request.Sweep = scan.GetSweep()
	}
}

func (s *session) explainOnce(
	ctx context.Context, request *pawlv1.ExplainRequest,
) (explanations []*pawlv1.Explanation, unscanned []string, err error) {
	stream, err := s.Explain(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	err = receiveAll(stream, func(response *pawlv1.ExplainResponse) {
		unscanned = append(unscanned, response.GetUnscanned()...)
		if explanation := response.GetExplanation(); explanation != nil {
			explanations = append(explanations, explanation)
		}
	})
	return explanations, unscanned, err
}
