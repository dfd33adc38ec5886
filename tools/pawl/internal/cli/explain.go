package cli

import (
	"context"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) explainCommand() *cobra.Command {
	l := newQuestion()
	l.ReadsDefaults = true
	l.flags.Var(ui.Time(&l.At), "at", "the time to assume, in RFC 3339")
	request := &pawlv1.ExplainRequest{}
	command := &cobra.Command{
		Use:   "explain RELEASE",
		Short: "Say why a release's chart and images are at their versions",
		Long: `For a release's chart and each of its images, say where the version comes from, which policy
applies, why each newer version is or is not taken, and what would change that.

RELEASE is NAME or NAMESPACE/NAME, of a HelmRelease or of a workload.`,
		Example: `  pawl explain shop
  pawl explain web/shop --cluster prod --repo ../fleet -o json`,
		Args: cobra.ExactArgs(1),
	}
	command.Flags().StringVar(&request.Cluster, "cluster", "", "only this cluster")
	return a.onRelease(command, l, func(ctx context.Context, s *session, release string) error {
		request.Release = release
		return a.explain(ctx, s, request)
	})
}

func (a *app) explain(ctx context.Context, s *session, request *pawlv1.ExplainRequest) error {
	heads, sweep, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	explained := report.NewExplained()
	s.progress.Show("Judging " + request.GetRelease())
	for _, head := range heads {
		request.RepositoryId = head.GetRepository().GetId()
		request.Sweep = sweep
		if err := s.addExplanations(ctx, request, func(e *pawlv1.Explanation) { explained.Add(e, head.GetRepository().GetName()) }); err != nil {
			return err
		}
	}
	s.progress.Clear()
	if len(explained.Explanations) > 0 {
		if err := ui.Print(a.printer(), explained); err != nil {
			return err
		}
		return explained.Failure()
	}
	var names []string
	for _, head := range heads {
		releases, err := s.releases(ctx, head.GetRepository().GetId(), sweep)
		if err != nil {
			return err
		}
		names = append(names, lists.Map(releases, (*pawlv1.Release).GetName)...)
	}
	return noRelease(request.GetRelease(), request.GetCluster(), names)
}

// addExplanations has a single command scan just the sources that the answer needs.
func (s *session) addExplanations(ctx context.Context, request *pawlv1.ExplainRequest, add func(*pawlv1.Explanation)) error {
	for {
		var unscanned []string
		var explanations []*pawlv1.Explanation
		stream, err := s.Explain(ctx, request)
		if err == nil {
			err = receive(stream.Recv, func(r *pawlv1.ExplainResponse) {
				unscanned = append(unscanned, r.GetUnscanned()...)
				if r.GetExplanation() != nil {
					explanations = append(explanations, r.GetExplanation())
				}
			})
		}
		if err != nil {
			return err
		}
		if len(unscanned) > 0 {
			scan, err := s.Scan(ctx, &pawlv1.ScanRequest{Repository: request.GetRepositoryId(), Sources: unscanned})
			if err == nil {
				request.Sweep = scan.GetSweep()
				continue
			}
			// A viewer may not scan, and gets what is known without that.
			if status.Code(err) != codes.PermissionDenied {
				return err
			}
		}
		for _, explanation := range explanations {
			add(explanation)
		}
		return nil
	}
}
