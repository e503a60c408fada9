# yaml-language-server: $schema=https://aka.ms/winget-manifest.defaultLocale.1.10.0.schema.json
PackageIdentifier: Ghostlan.Ghostlan
PackageVersion: "@VERSION@"
PackageLocale: en-US
Publisher: Ghostlan
PackageName: Ghostlan
PackageUrl: @REPOSITORY@
License: MIT
ShortDescription: Play LAN games with friends anywhere
Moniker: ghostlan
Tags: [games, lan, multiplayer, vpn]
ManifestType: defaultLocale
ManifestVersion: 1.10.0
