package helmindex_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/sizelimit"
	"github.com/pawl-dev/pawl/services/scanner/internal/catalog/helmindex"
)

// block is an index in the usual layout. The description of cart imitates an entry of shop.
const block = `apiVersion: v1
entries:
  cart:
  - name: cart
    description: |
      shop:
      - version: 9.9.9
    version: 3.0.0
  shop:
  - name: shop
    version: 1.10
  - name: shop
    version: 1.4.2
generated: "2027-01-09T01:00:00Z"
`

func readShop(open func() io.Reader) (*pawlv1.Catalog, error) {
	charts, err := helmindex.Read(open(), []string{"shop"}, func() (io.Reader, error) { return open(), nil })
	return charts["shop"], err
}

func fromText(index string) func() io.Reader {
	return func() io.Reader { return strings.NewReader(index) }
}

func versions(catalog *pawlv1.Catalog) string {
	return strings.Join(lists.Map(catalog.GetVersions(), (*pawlv1.Version).GetVersion), " ")
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return packed.String()
}

func TestLayoutsReadAlike(t *testing.T) {
	const entries = `[{"name": "shop", "version": "1.10"}, {"name": "shop", "version": "1.4.2"}]`
	const flow = "apiVersion: v1\nentries: {shop: " + entries + "}\n"
	withAlias := strings.NewReplacer("version: 3.0.0", "version: &v 1.4.2", "version: 1.4.2", "version: *v")
	longField := "\n    icon: " + strings.Repeat("x", 200_000)
	for name, index := range map[string]string{
		"block":                      block,
		"gzip":                       gzipped(block),
		"CRLF and a byte order mark": "\ufeff" + strings.ReplaceAll(block, "\n", "\r\n"),
		"indented lists":             strings.NewReplacer("\n  - ", "\n    - ", "\n    ", "\n      ").Replace(block),
		"JSON":                       `{"entries": {"cart": null, "shop": ` + entries + `}, "apiVersion": "v1"}`,
		"flow":                       flow,
		"flow at the top":            "{apiVersion: v1, entries: {shop: " + entries + "}}",
		"flow, read twice":           strings.Repeat("# padding\n", 500_000) + flow,
		"an anchor in another chart": withAlias.Replace(block),
		"a very long line":           strings.Replace(block, "version: 1.10", "version: 1.10"+longField, 1),
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := readShop(fromText(index)); err != nil || versions(got) != "1.10 1.4.2" {
				t.Errorf("got %q, %v", versions(got), err)
			}
		})
	}
}

func TestInvalidEntriesAreCounted(t *testing.T) {
	const entries = `[{"name": "shop", "version": "1.1.0", "dependencies": [{"name": "db"}, {"name": "db"}]}, null,
      {"name": "shop", "version": "soon"}, {"name": "shop", "version": "1.0.0"}]`
	for _, index := range []string{
		"apiVersion: v1\nentries:\n  shop: " + entries,
		`{"apiVersion": "v1", "entries": {"shop": ` + entries + "}}",
	} {
		got, err := readShop(fromText(index))
		if err != nil || versions(got) != "1.0.0 1.1.0" || got.GetInvalidEntries() != 2 {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestWhatIsNotAnIndex(t *testing.T) {
	for _, body := range []string{
		"",
		" \n",
		"<html>Sign in</html>",
		"Not found",
		`{"message": "Sign in"}`,
		"entries: {}",
		"apiVersion: v1\nentries:\n  shop: [\n",
		strings.Replace(block, "version: 1.10", "description: Shop: the store\n    version: 1.10", 1),
	} {
		if _, err := readShop(fromText(body)); err == nil || !strings.Contains(err.Error(), "not a chart index") {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

func TestPartOfAnIndexIsAnError(t *testing.T) {
	lost := errors.New("connection lost")
	for name, open := range map[string]func() io.Reader{
		"a broken download": func() io.Reader {
			return io.MultiReader(strings.NewReader(block[:150]), iotest.ErrReader(lost))
		},
		"cut gzip": fromText(strings.TrimRight(gzipped(block), "\x00")[:90]),
		"cut JSON": fromText(`{"apiVersion": "v1", "entries": {"shop": [{"name": "shop", "version": "1.0.0"}`),
	} {
		if got, err := readShop(open); err == nil {
			t.Errorf("%s gave %v", name, got)
		}
	}
}

// padded returns an index in which an unwanted chart takes that many MiB. The index is never held in memory whole.
func padded(mebibytes int) func() io.Reader {
	notes := strings.Repeat("    note: about sixty bytes of nothing in particular ....\n", 13)
	entry := "  - name: other\n    version: 1.0.0\n" + notes
	chunk := strings.Repeat(entry, 1<<20/len(entry)+1)
	head, tail, _ := strings.Cut(block, "  cart:\n")
	return func() io.Reader {
		parts := []io.Reader{strings.NewReader(head + "  cart:\n")}
		for range mebibytes {
			parts = append(parts, strings.NewReader(chunk))
		}
		return io.MultiReader(append(parts, strings.NewReader(tail))...)
	}
}

func TestHugeIndexTakesLittleMemory(t *testing.T) {
	open := padded(80)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	charts, err := helmindex.Read(open(), []string{"shop"}, func() (io.Reader, error) {
		return nil, errors.New("the index was fetched again")
	})
	runtime.ReadMemStats(&after)
	allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
	if err != nil || versions(charts["shop"]) != "1.10 1.4.2" || allocated > 32 {
		t.Errorf("got %q, %v, with %d MiB allocated", versions(charts["shop"]), err, allocated)
	}
}

func TestIndexPastTheCap(t *testing.T) {
	_, err := readShop(padded(sizelimit.Index >> 20))
	if err == nil || !strings.Contains(err.Error(), "the index is above the limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkOneChartOf28MB(b *testing.B) {
	open := padded(28)
	for b.Loop() {
		if _, err := readShop(open); err != nil {
			b.Fatal(err)
		}
	}
}
