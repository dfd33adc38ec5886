package world

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

func fetch(t T, method, url string, header http.Header, body string, want int) string {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	Must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	Must(t, err)
	if response.StatusCode != want {
		t.Fatalf("%s %s: %s\n%s", method, url, response.Status, answer)
	}
	return string(answer)
}

// Get returns a page of Pawl's.
func Get(t T, url string) string {
	t.Helper()
	return fetch(t, http.MethodGet, url, http.Header{}, "", http.StatusOK)
}

// SendWebhook insists that it starts a scan.
func SendWebhook(t T, url string, header http.Header, body string) {
	t.Helper()
	fetch(t, http.MethodPost, url, header, body, http.StatusAccepted)
}

// Metrics is what Prometheus would be given.
type Metrics string

// Scrape asks the process whose --http is at that address.
func Scrape(t T, address string) Metrics {
	t.Helper()
	return Metrics(Get(t, "http://"+address+"/metrics"))
}

// Sum adds up a metric, whatever its labels.
func (m Metrics) Sum(name string) (sum float64) {
	for line := range strings.Lines(string(m)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum
}
