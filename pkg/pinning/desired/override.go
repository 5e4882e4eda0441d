package desired

// Override is what the daemon remembers about a setting of the host that it has changed for a claim.
type Override struct {
	// Original is the value to restore: the last one that somebody else gave the setting.
	Original string `json:"original"`
	// Ours has the values that the setting can have without anybody else having changed it, the latest last. It has more
	// than one from just before a write until the new value has been read back.
	Ours []string `json:"ours"`
}

// Overrides has an [Override] for each changed setting, by the path of the setting's file or socket on the host.
type Overrides map[string]Override
