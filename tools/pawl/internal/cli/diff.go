package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pawl-dev/pawl/internal/grpcclient"
	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func (a *app) diffCommand() *cobra.Command {
	l := newQuestion()
	request := &pawlv1.DiffRequest{}
	command := &cobra.Command{
		Use:   "diff RELEASE",
		Short: "Show what an upgrade would change, and its findings",
		Long: `Render a release at its current version and at another, and show the difference in each
resource. Clusters in which it is the same are shown once. RELEASE is NAME or NAMESPACE/NAME.`,
		Example: `  pawl diff shop                # against the newest version that policy allows
  pawl diff web/shop --cluster prod --to 2.0.0`,
		Args: cobra.ExactArgs(1),
	}
	command.Flags().StringVar(&request.Cluster, "cluster", "", "only this cluster")
	command.Flags().StringVar(&request.To, "to", "", "the `version` to compare with (default: the newest that policy allows, else the latest)")
	return a.onRelease(command, l, func(ctx context.Context, s *session, release string) error {
		request.Release = release
		return a.diff(ctx, s, request)
	})
}

func (a *app) diff(ctx context.Context, s *session, request *pawlv1.DiffRequest) error {
	heads, sweep, err := s.readRepositories(ctx)
	if err != nil {
		return err
	}
	diff := report.NewComparisons()
	names := []string(nil)
	for _, head := range heads {
		request.RepositoryId = head.GetRepository().GetId()
		request.Sweep = sweep
		releases, err := s.releases(ctx, request.GetRepositoryId(), sweep)
		if err != nil {
			return err
		}
		names = append(names, lists.Map(releases, (*pawlv1.Release).GetName)...)
		if err := s.scanFor(ctx, request, releases); err != nil {
			return err
		}
		s.progress.Show("Rendering " + request.GetRelease())
		stream, err := s.Diff(ctx, request)
		if err == nil {
			err = receive(stream.Recv, func(r *pawlv1.DiffResponse) { diff.Add(r.GetComparison()) })
		}
		if err != nil {
			return err
		}
	}
	s.progress.Clear()
	if len(diff.Comparisons) == 0 {
		return noRelease(request.GetRelease(), request.GetCluster(), names)
	}
	return cmp.Or(ui.Print(a.printer(), diff), diff.Errors())
}

func noRelease(release, cluster string, names []string) error {
	message := fmt.Sprintf("there is no release %q", release)
	if cluster != "" {
		message += fmt.Sprintf(" in cluster %q", cluster)
	}
	return errors.New(message + cmp.Or(text.Hint(release, names), "; see pawl list"))
}

func (s *session) releases(ctx context.Context, id string, sweep uint64) ([]*pawlv1.Release, error) {
	var releases []*pawlv1.Release
	err := grpcclient.EachPage(ctx, s.ListReleases, &pawlv1.ListReleasesRequest{RepositoryId: id, Sweep: sweep}, func(page *pawlv1.ListReleasesResponse) {
		releases = append(releases, page.GetReleases()...)
	})
	return releases, err
}

// scanFor has a single command scan just the release's sources.
func (s *session) scanFor(ctx context.Context, request *pawlv1.DiffRequest, releases []*pawlv1.Release) error {
	releases = slices.DeleteFunc(releases, func(r *pawlv1.Release) bool {
		return r.GetSource() == nil || r.GetName() != path.Base(request.GetRelease())
	})
	if !s.local || len(releases) == 0 {
		return nil
	}
	scan, err := s.Scan(ctx, &pawlv1.ScanRequest{
		Repository: request.GetRepositoryId(), Sources: lists.Set(lists.Map(releases, func(r *pawlv1.Release) string { return r.GetSource().GetAddress() })),
	})
	request.Sweep = scan.GetSweep()
	return err
}

func receive[T any](next func() (T, error), take func(T)) error {
	for {
		message, err := next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		take(message)
	}
}
