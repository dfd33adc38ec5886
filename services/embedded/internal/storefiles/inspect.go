package storefiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/bus"
)

// problem is one thing that is wrong with the store's files.
type problem struct {
	description string
	// isLoss is true if records are lost, in which case the whole store is replaced. Otherwise the records are kept.
	isLoss bool
	// rebuildable lists the damaged files and folders that NATS or Pawl recreates once they are removed. The paths are
	// relative to bus/.
	rebuildable []string
}

// inspection collects the problems of a bus/ directory. It changes no file.
type inspection struct {
	dir string
	// acknowledged is the content of the write log: the last acknowledged sequence of each stream and state subject.
	acknowledged map[string]uint64
	// hasWriteLog is false if the write log is missing or empty, as in a store that an earlier Pawl wrote.
	hasWriteLog bool
	problems    []problem
	// err is the first failure to read a file.
	err error
}

// streamSummary describes the valid records of a stream.
type streamSummary struct {
	// first is the sequence of the first message. last is the highest sequence of any message or tombstone.
	first, last     uint64
	messages, bytes uint64
	// latest has the last sequence of each subject.
	latest map[string]uint64
}

func (c *streamSummary) add(next record) {
	c.last = max(c.last, next.sequence)
	if next.isTombstone {
		return
	}
	if c.messages == 0 {
		c.first = next.sequence
	}
	c.messages++
	c.bytes += uint64(next.size)
	c.latest[next.subject] = next.sequence
}

// inspect checks the store in dir. hadStore is true if a store has been opened there before.
func inspect(dir string, hadStore bool) (*inspection, error) {
	in := &inspection{dir: dir}
	log := in.readFile(writeLogName)
	var isValid bool
	in.acknowledged, isValid = parseWriteLog(log)
	in.hasWriteLog = len(in.acknowledged) > 0
	if !isValid {
		in.addRepairable(writeLogName+" is corrupt", writeLogName)
	}
	state := in.readStream(bus.StateStream)
	blobs := in.readStream(bus.BlobStream)
	events := in.readStream(bus.EventStream)
	if state.latest[bus.StoreSubject] == 0 {
		// The record under StoreSubject is the first that a store ever gets. If it is missing, the store is either new
		// or has lost records.
		hasRecords := state.last > 0 || blobs.last > 0 || events.last > 0
		if hadStore || in.hasWriteLog || hasRecords {
			in.addLoss("the records of %s are missing", bus.StateStream)
		}
		return in, in.err
	}
	in.checkStream(bus.StateStream, state)
	in.checkStream(bus.BlobStream, blobs)
	in.checkStream(bus.EventStream, events)
	in.checkState(state)
	in.checkEvents(events)
	return in, in.err
}

// addLoss adds a problem that means that records are lost.
func (in *inspection) addLoss(format string, args ...any) {
	in.problems = append(in.problems, problem{description: fmt.Sprintf(format, args...), isLoss: true})
}

// addRepairable adds a problem that leaves the records usable.
func (in *inspection) addRepairable(description string, rebuildable ...string) {
	in.problems = append(in.problems, problem{description: description, rebuildable: rebuildable})
}

// readFile returns a file's content, or nil if the file is missing.
func (in *inspection) readFile(path ...string) []byte {
	content, err := os.ReadFile(filepath.Join(in.dir, filepath.Join(path...)))
	in.keepFirstError(err)
	return content
}

// readDir returns a folder's entries, or nil if the folder is missing.
func (in *inspection) readDir(path ...string) []fs.DirEntry {
	entries, err := os.ReadDir(filepath.Join(in.dir, filepath.Join(path...)))
	in.keepFirstError(err)
	return entries
}

func (in *inspection) keepFirstError(err error) {
	if in.err == nil && !errors.Is(err, fs.ErrNotExist) {
		in.err = err
	}
}

func streamDir(stream string) string { return filepath.Join(natsDir, "$G", "streams", stream) }

// readStream verifies every record in a stream's blocks, and summarizes the valid records.
func (in *inspection) readStream(stream string) streamSummary {
	var blocks []int
	for _, entry := range in.readDir(streamDir(stream), "msgs") {
		name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		number, err := strconv.Atoi(name)
		if isBlock && err == nil {
			blocks = append(blocks, number)
		}
	}
	slices.Sort(blocks)
	found := streamSummary{latest: map[string]uint64{}}
	for i, number := range blocks {
		file := fmt.Sprintf("%d.blk", number)
		isLastBlock := i == len(blocks)-1
		records, end := readBlock(fmt.Sprintf("%s-%d", stream, number), in.readFile(streamDir(stream), "msgs", file))
		for _, next := range records {
			found.add(next)
		}
		switch {
		case end == endsInBadRecord && isLastBlock:
			// If that record was acknowledged, the write log shows the loss.
			in.addRepairable(fmt.Sprintf("the last record in %s of %s is corrupt", file, stream))
		case end == endsCorrupt || end == endsInBadRecord:
			in.addLoss("a record in %s of %s is corrupt", file, stream)
		case end == endsTorn && !isLastBlock:
			in.addLoss("%s of %s is cut short", file, stream)
		case end == endsTorn && stream == bus.StateStream && !in.hasWriteLog:
			// Without the write log, an unacknowledged write cannot be distinguished from a truncated file.
			in.addRepairable(fmt.Sprintf("%s of %s may be cut short", file, stream))
		}
	}
	return found
}

// checkStream compares a stream's records with the write log, and checks the stream's index, metadata and consumers.
func (in *inspection) checkStream(stream string, found streamSummary) {
	dir := streamDir(stream)
	if in.readDir(dir) == nil {
		in.addLoss("%s is missing", stream)
		return
	}
	index := filepath.Join(dir, "msgs", "index.db")
	content := in.readFile(index)
	indexed, isValid := readIndex(stream, content)
	if !isValid && !isIndexTorn(content) {
		in.addRepairable("index.db of "+stream+" is corrupt", index)
	}
	written := max(in.acknowledged[stream], indexed)
	if found.last < written {
		in.addLoss("%s ends at record %d of %d", stream, found.last, written)
	}
	if !in.hasValidMetadata(stream, dir) {
		in.addRepairable("the metadata of "+stream+" is missing or corrupt",
			filepath.Join(dir, "meta.inf"), filepath.Join(dir, "meta.sum"))
	}
	for _, entry := range in.readDir(dir, "obs") {
		in.checkConsumer(stream, entry.Name(), found.last)
	}
}

func (in *inspection) hasValidMetadata(name, dir string) bool {
	return isMetadataValid(name, in.readFile(dir, "meta.inf"), in.readFile(dir, "meta.sum"))
}

// checkConsumer checks the files of a consumer, which hold a notification destination's position in the events.
func (in *inspection) checkConsumer(stream, name string, last uint64) {
	dir := filepath.Join(streamDir(stream), "obs", name)
	state := in.readFile(dir, "o.dat")
	if len(state) == 0 && in.readFile(dir, "meta.sum") == nil {
		return // the consumer was still being created
	}
	isStateCorrupt := len(state) > 0 && !isConsumerStateValid(state, last)
	if !in.hasValidMetadata(stream+"/"+name, dir) || isStateCorrupt {
		in.addRepairable(fmt.Sprintf("the consumer %s of %s is corrupt", name, stream), dir)
	}
}

// checkState checks that the state stream has every write that the write log says was acknowledged.
func (in *inspection) checkState(state streamSummary) {
	var last uint64
	var missing int
	for subject, sequence := range in.acknowledged {
		if !strings.HasPrefix(subject, bus.StateSubject("")) {
			continue
		}
		last = max(last, sequence)
		if state.latest[subject] < sequence {
			missing++
		}
	}
	switch {
	case state.last < last:
		in.addLoss("%s ends at record %d of %d", bus.StateStream, state.last, last)
	case state.latest[bus.ControlsSubject] < in.acknowledged[bus.ControlsSubject]:
		in.addLoss("the latest suspensions and approvals are missing from %s", bus.StateStream)
	case missing > 0:
		in.addRepairable(fmt.Sprintf("%s lacks %d of its records", bus.StateStream, missing))
	}
}

// checkEvents checks that no event is missing. Events are numbered without gaps, and the oldest events are dropped
// only when the stream reaches its limits.
func (in *inspection) checkEvents(events streamSummary) {
	if events.messages == 0 {
		return
	}
	hasGap := events.messages != events.last-events.first+1
	lacksOldest := events.first > 1 && !bus.MayHaveDroppedEvents(events.messages, events.bytes)
	if hasGap || lacksOldest {
		in.addLoss("%s lacks some of its older records", bus.EventStream)
	}
}
