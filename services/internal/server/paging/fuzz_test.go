package paging_test

import (
	"slices"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/server/paging"
)

func FuzzPagesFromATokenHoldTheRestOfTheList(f *testing.F) {
	for _, seed := range []string{"", "blob:3", "blob:281474976710655", "blob:-1", "a:b:1", ":0"} {
		f.Add(seed, int32(2))
	}
	f.Fuzz(func(t *testing.T, token string, size int32) {
		start, err := paging.Parse(&pawlv1.ListDecisionsRequest{PageToken: token, PageSize: size})
		if err != nil {
			return
		}
		var got []byte
		page := start
		for {
			fromFirst, fromSecond, next := paging.SliceBoth(page, []byte("abcd"), []byte("efg"))
			got = slices.Concat(got, fromFirst, fromSecond)
			if next == "" {
				break
			}
			page, err = paging.Parse(&pawlv1.ListDecisionsRequest{PageToken: next, PageSize: size})
			if err != nil || page.Blob != start.Blob {
				t.Fatalf("%q gives %+v, %v", next, page, err)
			}
		}
		if want := "abcdefg"[min(start.Offset, 7):]; string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
