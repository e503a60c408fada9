# yaml-language-server: $schema=https://aka.ms/winget-manifest.installer.1.10.0.schema.json
PackageIdentifier: Ghostlan.Ghostlan
PackageVersion: "@VERSION@"
MinimumOSVersion: 10.0.0.0
InstallerType: nullsoft
Scope: machine
ElevationRequirement: elevatesSelf
UpgradeBehavior: install
ProductCode: Ghostlan
Commands: [ghostlan]
Protocols: [ghostlan]
ManifestType: installer
ManifestVersion: 1.10.0
Installers:
