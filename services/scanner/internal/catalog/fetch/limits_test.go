package fetch_test

import (
	"compress/gzip"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/fetch"
)

// The server sends no body, so reading the body would fail in another way.
func TestAnAnnouncedSizeIsRefusedUnread(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		size := map[string]int{"/index.yaml": sizelimit.Index, "/shop.tgz": sizelimit.Chart}[r.URL.Path]
		w.Header().Set("Content-Length", strconv.Itoa(max(size, sizelimit.Manifest)+1))
	})
	f := newFetcher(t, "")
	f.expect(server.URL, server.URL+"/index.yaml: the index is above the limit of 256 MiB")
	f.expect(oci(server), "/v2/shop/tags/list is above the limit of 16 MiB")
	for address, want := range map[string]string{
		server.URL:  "/shop.tgz is above the limit of 100 MiB",
		oci(server): "/manifests/1.4.9 is above the limit of 16 MiB",
	} {
		_, err := f.Archive(t.Context(), f.source(address), &pawlv1.Version{Version: "1.4.9", Url: "shop.tgz"})
		isTooLarge := fetch.ErrorKind(err) == pawlv1.ArchiveError_ARCHIVE_ERROR_TOO_LARGE
		if !isTooLarge || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestARegistrysReplyIsMeasuredUnpacked(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/private/") {
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		size := sizelimit.Manifest + 1
		if strings.HasSuffix(r.URL.Path, "/fits") {
			size--
		}
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = packed.Write([]byte("{}" + strings.Repeat(" ", size-2)))
		_ = packed.Close()
	})
	f := newFetcher(t, "")
	f.expect(oci(server)+"/private", "/token gave no token in a JSON reply of at most 64 KiB")
	if _, err := f.Digest(t.Context(), f.source(oci(server)), "fits"); err != nil {
		t.Error(err)
	}
	digest, err := f.Digest(t.Context(), f.source(oci(server)), "over")
	if err == nil || !strings.HasSuffix(err.Error(), "/over is above the limit of 16 MiB") {
		t.Errorf("got %s, %v", digest, err)
	}
}

func TestTagsAreCountedAcrossPages(t *testing.T) {
	// The path gives the number of tags, and pages overlap by one tag. With 0 tags, the empty pages never end.
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		total, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[2])
		from, _ := strconv.Atoi(r.URL.Query().Get("from"))
		var tags []string
		for i := from; i <= from+20_000 && i < total; i++ {
			tags = append(tags, strconv.Itoa(i))
		}
		if from+len(tags) < total || total == 0 {
			w.Header().Set("Link", fmt.Sprintf(`<?from=%d>; rel="next"`, from+20_000))
		}
		replyTags(w, tags...)
	})
	f := newFetcher(t, "network: {requestsPerSecond: 0}")
	if got := len(strings.Fields(f.versions(oci(server) + "/100000"))); got != 100_000 {
		t.Errorf("got %d tags", got)
	}
	f.expect(oci(server)+"/100001", "/100001/shop has more than the limit of 100000 tags")
	f.expect(oci(server)+"/9999999999", "has more than the limit of 100000 tags")
	f.expect(oci(server)+"/0", "more than 100 pages in a row with no new tag")
}
