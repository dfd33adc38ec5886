package policy

var sizeDescriptions = map[Size]string{
	Patch: "only the last of the three numbers may rise",
	Minor: "anything but the first number may rise; below 1.0, only the last",
	Major: "any newer stable version may be taken",
}

var orderDescriptions = map[Order]string{
	Newest:       "the one that was built last",
	Numerical:    "the highest number",
	Alphabetical: "the last in alphabetical order",
	Semver:       "the highest version",
}

// keyDescriptions describes the settings whose effect is the same for any value, except those in valueDescriptions.
var keyDescriptions = map[Key]string{
	KeySkip:           "those versions are never taken",
	KeyHold:           "nothing moves until the hold is removed",
	KeyGroup:          "it moves in one commit with the others of that group, or not at all",
	KeyAccept:         "that version may be taken despite its findings or its quarantine",
	KeyIgnoreRollback: "going back from that version does not quarantine the versions below it",
	KeyMinAge:         "a version is taken only once it has been published for that long",
	KeyStepPause:      "a cluster that is not observed gets that long to apply each step",
	KeyWindow:         "it moves only while that window is open",
	KeyMemberWindow:   "it moves only while that window is open, as well as any that the fleet's root sets",
	KeyBundlePatches:  "a patch update shares its commit or pull request with the others of that bundle",
}

// valueDescriptions describes particular values of a setting.
var valueDescriptions = map[Key]map[string]string{
	KeyMemberWindow: {
		alwaysOpen: "only a window that the fleet's root sets applies",
	},
	KeyWindow: {
		alwaysOpen: "it may move at any time",
	},
	KeyStep: {
		"minor": "it passes through the newest version of each minor, and skips none",
		"major": "it passes through the newest version of each major, and skips none",
		"off":   "it may skip minors and majors",
	},
	KeyPreflight: {
		"on":     "a version that fails preflight is skipped",
		"strict": "a version that fails preflight, or cannot be checked in full, is skipped",
		"warn":   "findings are shown, and stop nothing",
		"off":    "nothing is rendered",
	},
	KeyAutoRollback: {
		"true":  "an upgrade that fails in an observed cluster is rolled back there",
		"false": "an upgrade that fails is left as it is",
	},
	KeyDelivery: {
		DeliveryCluster:     "it is patched in the cluster, provided that git does not have it",
		DeliveryPullRequest: "it goes by pull request",
	},
	KeyFix: {
		DeliveryPullRequest: "a blocked version goes into a pull request together with the edit of its values",
		FixOff:              "no pull request is opened for a blocked version",
	},
	KeyBundlePatches: {
		BundleOff: "its patch updates go in no bundle",
	},
	KeyAutoMerge: {
		"true":  "Pawl merges its pull request once the checks have passed",
		"false": "a person merges its pull request",
	},
	KeyWaves: {
		"true":  "it follows the earlier waves",
		"false": "it does not wait for earlier waves",
	},
}

// Describe explains the effect of a setting to someone who does not know its syntax. The result is a clause that
// completes "The rule says X, so ...", or "" if there is nothing to explain.
func Describe(key Key, settings Settings) string {
	setting := settings[key]
	switch key {
	case KeyChart:
		return setting.Range.describe()
	case KeyImages:
		return setting.Image.describe(OrderOf(settings))
	default:
		if description, ok := valueDescriptions[key][setting.Text]; ok {
			return description
		}
		return keyDescriptions[key]
	}
}

func (r Range) describe() string {
	if r.IsExplicit() {
		return "only versions in that range may be taken"
	}
	return sizeDescriptions[r.maxSize]
}

func (p Image) describe(order Order) string {
	best := orderDescriptions[order]
	switch {
	case p.FollowsDigest:
		return "the tag stays, and its digest is kept up to date"
	case p.HasKey() && order == Newest:
		return "of the tags that fit and whose key is not lower, " + best + " is taken"
	case p.HasKey():
		return "of the tags that fit, " + best + " is taken, going by the group named key"
	case p.IsPattern():
		return "of the tags that fit, " + best + " is taken"
	}
	return p.Range.describe() + ", in the shape and variant of the current tag"
}
