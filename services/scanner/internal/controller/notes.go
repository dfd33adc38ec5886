package controller

import (
	"context"
	"path/filepath"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/httpclient"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/archives"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes"
	"github.com/pawl-dev/pawl/services/scanner/internal/notes/releases"
)

// addNotes connects the reader of release notes. It has a fetcher and a downloader of its own, so that no scan waits
// for its requests, or for a pause that they have caused.
func (s *service) addNotes(network *httpclient.Network) {
	env := s.env
	fetcher := fetch.New(env.Config, network, env.Clock)
	downloader := &archives.Downloader{
		Bus:      env.Bus,
		View:     s.view,
		Fetcher:  fetcher,
		Disk:     s.downloader.Disk,
		Catalogs: s.downloader.Catalogs,
		Clock:    env.Clock,
		Log:      env.Log,
	}
	download := func(ctx context.Context, request *pawlv1.ArchiveRequest) ([]byte, error) {
		archive, err := downloader.DownloadCurrent(ctx, request)
		switch {
		case err == nil:
			return archive.Content, nil
		case fetch.ErrorKind(err) == pawlv1.ArchiveError_ARCHIVE_ERROR_MISSING:
			return nil, notes.ErrGone
		}
		return nil, err
	}
	reader := &notes.Reader{
		Forges:   releases.NewClient(env.Config, network, env.Clock, env.Dir),
		Download: download,
		Labels:   fetcher.Labels,
		Labelled: releases.NewCache[notes.LabelledSources](filepath.Join(env.Dir, "labels-1"), env.Clock),
		Clock:    env.Clock,
	}
	s.notes = notes.NewJob(env.Bus, env.Config, env.Clock, env.Dir, reader.Read)
}
