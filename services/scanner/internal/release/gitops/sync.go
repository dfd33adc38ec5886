package gitops

import (
	"path"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
)

// A sync is the source and the Kustomization that Flux Operator makes for a FluxInstance. The Kustomization usually
// builds the folder of the cluster's entry, and so is needed before the FluxInstance itself has been built. An entry
// therefore starts from the sync that the previous pass has built, or else from the sync as it is written in git.

// newEntryUnit returns the unit of an entry, with the sync that builds the entry's folder if there is one.
func (f *Fleet) newEntryUnit(entry Entry) *Unit {
	cluster := f.ensureCluster(entry.Cluster)
	cluster.entryPaths = append(cluster.entryPaths, lists.Map(entry.Paths, path.Clean)...)
	u := &Unit{Cluster: cluster, home: cluster, paths: entry.Paths, at: entry.At, entry: &entry}
	if len(entry.Paths) != 1 || entry.Root != nil {
		return u
	}
	u.entryFolder = path.Clean(entry.Paths[0])
	for _, sync := range [][]*Object{cluster.previous.builtSync(), cluster.previous.startingSync()} {
		if f.builder.startFromSync(u, sync) {
			return u
		}
	}
	if entry.SyncFile == "" {
		return u
	}
	file := f.WholeView().For(cluster.Name).Lookup(entry.SyncFile)
	if file == nil {
		return u
	}
	for _, written := range f.builder.ReadSyncs(f.builder.Snapshot, file) {
		if f.builder.startFromSync(u, written.objectsIn(nil)) {
			break
		}
	}
	return u
}

// reportUnappliedSync reports why a sync is uncertain, if no unit builds that sync and reports it.
func (f *Fleet) reportUnappliedSync(cluster *Cluster) {
	for _, o := range cluster.sync {
		if o.Uncertainty != nil && len(cluster.syncObjects) == 0 && !f.builder.Policy.Ignores(cluster.Name) {
			f.reportOnce(o.Uncertainty)
		}
	}
}

// IsUnappliedSyncFile reports whether a file has the FluxInstance of an entry, and no build reads the file. Something
// other than Flux then puts that instance in the cluster.
func (f *Fleet) IsUnappliedSyncFile(file *origin.File) bool {
	isSyncFile := slices.ContainsFunc(f.builder.entries, func(entry Entry) bool { return entry.SyncFile == file.Path })
	return isSyncFile && !slices.ContainsFunc(f.Units, func(u *Unit) bool { return u.Reads(file) })
}

// startFromSync gives an entry's unit the Kustomization of a sync, and reports whether that builds the entry's folder.
func (b *fleetBuilder) startFromSync(u *Unit, sync []*Object) bool {
	if len(sync) == 0 {
		return false
	}
	// The copies get a unit of their own, so that the Kustomization is not its own ancestor.
	view := b.wholeView().For(u.Cluster.Name)
	outside := &Unit{Cluster: u.Cluster, Artifact: Artifact{View: view}, at: u.at, variables: &variables{}}
	var copies []*Object
	for _, o := range sync {
		copied := &Object{Node: o.Node, ID: o.ID, Unit: outside, Uncertainty: o.Uncertainty, isSync: true}
		copies = append(copies, copied)
	}
	earlier := u.Cluster.sync
	u.Cluster.sync = slices.Concat(copies, earlier)
	kustomization := b.kustomizationOfFolder(u.Cluster, copies, u.entryFolder)
	if kustomization == nil {
		u.Cluster.sync = earlier
		return false
	}
	u.Kustomization = kustomization
	u.paths = []string{KustomizationPath(kustomization.Node)}
	u.at = kustomization.At(kustomization.Spec("path"))
	u.syncKey = hashWithMarkers(kustomization.Spec())
	return true
}

// kustomizationOfFolder returns the Kustomization among some objects that builds a folder of the repository, or nil.
func (b *fleetBuilder) kustomizationOfFolder(cluster *Cluster, objects []*Object, folder string) *Object {
	for _, o := range objects {
		if o.ID.Kind != Kustomization {
			continue
		}
		specPath := KustomizationPath(o.Node)
		view := b.artifact(cluster, o.ReferencedID(o.Spec("sourceRef")), specPath).View.For(cluster.Name)
		if view != nil && view.FolderInRepository(specPath) == folder {
			return o
		}
	}
	return nil
}

// hasOutdatedSync reports whether a unit is an entry, and its cluster has built another sync for the entry's folder.
func (b *fleetBuilder) hasOutdatedSync(u *Unit) bool {
	if u.entryFolder == "" {
		return false
	}
	built := b.kustomizationOfFolder(u.Cluster, u.Cluster.builtSync(), u.entryFolder)
	return built != nil && hashWithMarkers(built.Spec()) != u.syncKey
}

// isSyncOfEntry reports whether a Kustomization is a sync's, and builds the folder of one of its cluster's entries.
func (b *fleetBuilder) isSyncOfEntry(o *Object) bool {
	cluster := o.Unit.Cluster
	return o.isSync && slices.ContainsFunc(b.entries, func(entry Entry) bool {
		isOwn := entry.Cluster == cluster.Name && len(entry.Paths) == 1
		return isOwn && b.kustomizationOfFolder(cluster, []*Object{o}, path.Clean(entry.Paths[0])) != nil
	})
}

// builtSync returns the objects that the cluster's own FluxInstance makes.
func (c *Cluster) builtSync() []*Object {
	if c == nil {
		return nil
	}
	return c.syncObjects
}

// startingSync returns the objects of the syncs that the cluster's entries started from.
func (c *Cluster) startingSync() []*Object {
	if c == nil {
		return nil
	}
	return c.sync
}

// findInSync returns an object of the syncs that the cluster's entries started from, or nil.
func (c *Cluster) findInSync(id ID) *Object {
	for _, o := range c.sync {
		if o.ID.Kind == id.Kind && o.ID.Name == id.Name && namespacesMatch(o.ID.Namespace, id.Namespace) {
			return o
		}
	}
	return nil
}

// isTakenOver reports whether an object is a sync's, and the cluster has it already. Flux Operator takes over the
// objects of flux bootstrap, whose files may stay in git.
func (o *Object) isTakenOver() bool {
	return o.isSync && slices.ContainsFunc(o.Unit.Cluster.Named(o.ID.Kind, o.ID.Name), func(other *Object) bool {
		return namespacesMatch(other.ID.Namespace, o.ID.Namespace)
	})
}

// rootSource returns the source that a FluxInstance or flux bootstrap has made, or nil.
func (c *Cluster) rootSource() *Object {
	for _, o := range slices.Concat(c.syncObjects, c.sync) {
		if o.ID.Kind != Kustomization {
			return o
		}
	}
	if git := c.Find(ID{GitRepository, bootstrapName, bootstrapName}); git != nil {
		return git
	}
	return c.Find(ID{OCIRepository, bootstrapName, bootstrapName})
}
