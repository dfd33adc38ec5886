package helm

import (
	"bytes"
	"compress/gzip"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"
)

var twoSeparators = regexp.MustCompile(`---\s*---`)

func FuzzDocumentsAreSplitAsHelmSplitsThem(f *testing.F) {
	for _, seed := range []string{
		"a: 1\n---\nb: 2\n",
		"---\na: |\n  ---\n--- # c\r\nb: 2\r\n---",
		"\n\n",
		"a\n----\nb",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		// Helm leaves the second of two separators in the text, where it means nothing.
		if twoSeparators.MatchString(content) {
			return
		}
		var got, want []string
		for _, document := range splitDocuments("t", content) {
			got = append(got, strings.TrimSpace(document.Text))
		}
		manifests := releaseutil.SplitManifests(content)
		for i := range len(manifests) {
			if text := manifests["manifest-"+strconv.Itoa(i)]; text != "" {
				want = append(want, text)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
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
