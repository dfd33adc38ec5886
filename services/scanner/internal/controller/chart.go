package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/bare"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/internal/weburl"
	"github.com/pawl-dev/pawl/services/scanner/internal/inventory"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/flux"
)

func (s *scanner) fetchChart(ctx context.Context, ref *inventory.ChartRef) *inventory.Fetched {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	fetched := &inventory.Fetched{}
	if ref.Packaged != nil {
		fetched.Err = s.fetchPackaged(ctx, ref, fetched)
	} else {
		fetched.Err = s.fetchFromGit(ctx, ref, fetched)
	}
	return fetched
}

func (s *scanner) fetchPackaged(ctx context.Context, ref *inventory.ChartRef, into *inventory.Fetched) error {
	archive, version, err := s.download(ctx, ref.Packaged)
	if err != nil {
		return err
	}
	content, err := helm.Unpack(archive)
	into.Files = git.Memory(content)
	into.Name = ref.Packaged.GetChart() + "-" + version.GetVersion()
	return err
}

func (s *scanner) fetchFromGit(ctx context.Context, ref *inventory.ChartRef, into *inventory.Fetched) error {
	target, err := s.permittedTarget(ref.GitURL)
	if err != nil {
		return err
	}
	dir := filepath.Join(s.Dir, "clones", text.HashID("chart", target.Repository.GetUrl(), fmt.Sprint(ref.Revision)))
	network := s.opener.Network
	if !slices.ContainsFunc(s.targets, func(t config.Target) bool { return t.Repository.GetUrl() == target.Repository.GetUrl() }) {
		network = network.ForSources()
	}
	other, err := bare.Open(ctx, dir, target, s.Config, network, s.opener.Tokens)
	if err != nil {
		return err
	}
	defer func() { _ = other.Close() }()
	tree, err := other.At(ctx, ref.Revision)
	if err != nil {
		return fmt.Errorf("%s: %w", target.Repository.GetName(), err)
	}
	entries, err := tree.Entries()
	into.Files = git.Memory{}
	into.Name = target.Repository.GetName()
	if err != nil {
		return err
	}
	budget := sizelimit.Budget{What: "the chart", Bytes: sizelimit.Chart}
	for _, entry := range entries {
		if entry.Kind != git.Regular || !slices.ContainsFunc(ref.Paths, func(dir string) bool { return origin.Within(entry.Path, dir) }) {
			continue
		}
		content, err := tree.Read(entry)
		err = cmp.Or(err, budget.Spend(int64(len(content))))
		if err != nil {
			return fmt.Errorf("%s: %s: %w", into.Name, entry.Path, err)
		}
		into.Files[entry.Path] = content
	}
	return nil
}

// permittedTarget keeps a manifest from having an installation clone what its operator never named.
func (s *scanner) permittedTarget(written string) (config.Target, error) {
	parsed, err := weburl.Parse(written)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh"}, parsed.Scheme) {
		return config.Target{}, errors.New("its git URL must be one for https, http or ssh")
	}
	if parsed.RawQuery+parsed.Fragment != "" {
		return config.Target{}, errors.New("its git URL cannot have a query or a fragment")
	}
	if parsed.Scheme != "ssh" {
		parsed.User = nil
		written = parsed.String()
	}
	address := s.Config.Mirrored(written)
	target := config.Target{Repository: &pawlv1.Repository{Name: weburl.Display(parsed), Url: address}}
	if i := slices.IndexFunc(s.targets, func(t config.Target) bool { return flux.SameRepository(t.Repository.GetUrl(), address) }); i >= 0 {
		target.Repository.Url = s.targets[i].Repository.GetUrl()
		target.Login = s.targets[i].Login
	} else if !s.Mode.Once && address == written && s.Config.CredentialFor(parsed).URL == "" {
		return target, fmt.Errorf("the installation may not read %s; name it under repositories, credentials or mirrors in its configuration", weburl.Display(parsed))
	}
	return target, nil
}
