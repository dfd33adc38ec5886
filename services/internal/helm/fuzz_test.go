package helm

import (
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"
	releaseutil4 "helm.sh/helm/v4/pkg/release/v1/util"
)

var twoSeparators = regexp.MustCompile(`---\s*---`)

func FuzzDocumentsAreSplitAsHelmSplitsThem(f *testing.F) {
	for _, seed := range []string{
		"a: 1\n---\nb: 2\n",
		"---\na: |\n  ---\n--- # c\r\nb: 2\r\n---",
		"\n\n",
		"a\n----\nb",
		"a: |+\n  b\n\n---\t\n  c: 1  \n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		expectSplit(t, Helm4, content, releaseutil4.SplitManifests(content))
		// Helm 3 leaves the second of two separators in the text, where it means nothing.
		if !twoSeparators.MatchString(content) {
			expectSplit(t, Helm3, content, releaseutil.SplitManifests(content))
		}
	})
}

func expectSplit(t *testing.T, engine Engine, content string, splitByHelm map[string]string) {
	t.Helper()
	var want []string
	for i := range len(splitByHelm) {
		if text := splitByHelm["manifest-"+strconv.Itoa(i)]; text != "" {
			want = append(want, text)
		}
	}
	if got := engine.renderer().Split(content); !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", engine, got, want)
	}
}

func FuzzTheSizeCheckSeesAllThatHelmUnpacks(f *testing.F) {
	inner, _ := Files{"values.yaml": []byte("a: 1")}.Pack()
	for _, files := range []Files{
		{"Chart.yaml": []byte("name: a"), `a\b`: nil},
		{"charts/a.tgz": inner, "charts/b.tgz": []byte("none")},
	} {
		archive, _ := files.Pack()
		unzipped, _ := gzip.NewReader(bytes.NewReader(archive))
		plain, _ := io.ReadAll(unzipped)
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		var archive bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&archive, gzip.HuffmanOnly)
		_, _ = zipped.Write(plain)
		_ = zipped.Close()
		files, err := Unpack(archive.Bytes())
		if err != nil {
			return
		}
		unpackedSize := 0
		for _, content := range files {
			unpackedSize += len(content)
		}
		checker := newSizeChecker()
		if err := checker.addArchive(&archive, 0); err != nil || checker.content.Spent() < int64(unpackedSize) {
			t.Errorf("%d bytes were counted, and %d unpacked: %v", checker.content.Spent(), unpackedSize, err)
		}
	})
}
