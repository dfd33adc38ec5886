package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// chartTimeout limits the fetch of one chart for GetValues.
const chartTimeout = 5 * time.Minute

// fetchChart fetches the files of a chart from outside the release's repository. A failure is in the result's Err.
func (s *Server) fetchChart(ctx context.Context, ref *inventory.ChartRef) *inventory.FetchedChart {
	ctx, cancel := context.WithTimeout(ctx, chartTimeout)
	defer cancel()
	fetched := &inventory.FetchedChart{}
	if ref.Packaged != nil {
		fetched.Err = s.fetchPackagedChart(ctx, ref.Packaged, fetched)
	} else {
		fetched.Err = s.fetchGitChart(ctx, ref, fetched)
	}
	return fetched
}

func (s *Server) fetchPackagedChart(
	ctx context.Context, request *pawlv1.ArchiveRequest, into *inventory.FetchedChart,
) error {
	archive, err := s.Downloader.DownloadCurrent(ctx, request)
	if err != nil {
		return err
	}
	files, err := helm.Unpack(archive.Content)
	into.Files = git.Memory(files)
	into.Name = request.GetChart() + "-" + archive.Version
	return err
}

func (s *Server) fetchGitChart(ctx context.Context, ref *inventory.ChartRef, into *inventory.FetchedChart) error {
	target, err := s.chartRepository(ref.GitURL)
	if err != nil {
		return err
	}
	opener := s.Repositories.Opener
	url := target.Repository.GetUrl()
	hasURL := func(configured config.Target) bool { return configured.Repository.GetUrl() == url }
	if !slices.ContainsFunc(s.Repositories.Targets, hasURL) {
		// Only a manifest names this repository, so it gets the network restrictions of a chart source.
		opener.Network = opener.Network.ForSources()
	}
	clone, err := opener.Clone(ctx, target, text.HashID("chart", url, fmt.Sprint(ref.Revision)))
	if err != nil {
		return err
	}
	defer func() { _ = clone.Close() }()
	tree, err := clone.At(ctx, ref.Revision)
	if err != nil {
		return fmt.Errorf("%s: %w", target.Repository.GetName(), err)
	}
	into.Name = target.Repository.GetName()
	return readChartFiles(tree, ref.Paths, into)
}

// readChartFiles reads the regular files that are within paths, up to the size limit of a chart.
func readChartFiles(tree git.Tree, paths []string, into *inventory.FetchedChart) error {
	into.Files = git.Memory{}
	entries, err := tree.Entries()
	if err != nil {
		return err
	}
	budget := sizelimit.Budget{What: "the chart", Bytes: sizelimit.Chart}
	for _, entry := range entries {
		containsEntry := func(path string) bool { return origin.Within(entry.Path, path) }
		if entry.Kind != git.Regular || !slices.ContainsFunc(paths, containsEntry) {
			continue
		}
		content, err := tree.Read(entry)
		if err == nil {
			err = budget.Spend(int64(len(content)))
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", into.Name, entry.Path, err)
		}
		into.Files[entry.Path] = content
	}
	return nil
}

// chartRepository returns the repository to clone for a git URL from a manifest. It keeps a manifest from making an
// installation clone a repository that its operator never named.
func (s *Server) chartRepository(gitURL string) (config.Target, error) {
	parsed, err := weburl.Parse(gitURL)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh"}, parsed.Scheme) {
		return config.Target{}, errors.New("its git URL must be one for https, http or ssh")
	}
	if parsed.RawQuery != "" || parsed.Fragment != "" {
		return config.Target{}, errors.New("its git URL cannot have a query or a fragment")
	}
	if parsed.Scheme != "ssh" {
		parsed.User = nil
		gitURL = parsed.String()
	}
	address := s.Config.Mirrored(gitURL)
	target := config.Target{Repository: &pawlv1.Repository{Name: weburl.Display(parsed), Url: address}}
	for _, configured := range s.Repositories.Targets {
		if gitops.SameRepository(configured.Repository.GetUrl(), address) {
			target.Repository.Url = configured.Repository.GetUrl()
			target.Login = configured.Login
			return target, nil
		}
	}
	isMirrored := address != gitURL
	if s.ClonesAnyRepository || isMirrored || s.Config.CredentialFor(parsed).URL != "" {
		return target, nil
	}
	return config.Target{}, fmt.Errorf(
		"the installation may not read %s; name it under repositories, credentials or mirrors in its configuration",
		weburl.Display(parsed))
}
