; The setup program; build.sh gives it VERSION, ARCH, FILES and OUTPUT. The work
; is done by `ghostlan service install`, so a bare binary installs the same way.

; Windows 11 on Arm runs this too.
Target amd64-unicode
SetCompressor /SOLID zlib
SetDateSave off
ManifestDPIAware true
RequestExecutionLevel admin

Name "Ghostlan"
OutFile "${OUTPUT}"
BrandingText "Ghostlan ${VERSION}"
ShowInstDetails show
ShowUninstDetails show

!include LogicLib.nsh
!include MUI2.nsh

!define APPS_ENTRY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Ghostlan"

Var Advice

; Leaves the exit code in $0, and shows what the program said. This loads no
; plug-in: those come from a temporary folder that other users can reach.
!macro RunService VERB
	StrCpy $0 1
	SetDetailsPrint none
	ExecWait '"$INSTDIR\setup\ghostlanw.exe" service setup-${VERB} "$INSTDIR\setup\log.txt"' $0
	SetDetailsPrint listonly
	ClearErrors
	FileOpen $1 "$INSTDIR\setup\log.txt" r
	${DoUntil} ${Errors}
		FileReadUTF16LE $1 $2
		StrCpy $2 $2 -1
		DetailPrint $2
	${Loop}
	FileClose $1
	SetDetailsPrint none
	SetOutPath "$INSTDIR"
	RMDir /r "$INSTDIR\setup"
	SetDetailsPrint both
!macroend

!define MUI_ICON ../icon/ghostlan.ico
!define MUI_UNICON ../icon/ghostlan.ico
!define MUI_WELCOMEPAGE_TEXT "Ghostlan puts this PC on a virtual LAN with your friends, for games that only know local play.$\r$\n$\r$\nSetup installs a background service, an entry in the Start menu and the ghostlan command. An earlier version is upgraded, and rejoins its room."
!define MUI_FINISHPAGE_TEXT "$Advice"
!define MUI_FINISHPAGE_TEXT_LARGE
!define MUI_FINISHPAGE_RUN
!define MUI_FINISHPAGE_RUN_TEXT "Open Ghostlan"
!define MUI_FINISHPAGE_RUN_FUNCTION OpenAsThePlayer
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; The folder is not a choice, not even with /D: whoever could write to it would
; run as the system.
Function .onInit
	StrCpy $INSTDIR "$PROGRAMFILES64\Ghostlan"
	; An emulated program is told of an x86 processor, but the registry has the real one.
	ReadRegStr $0 HKLM "SYSTEM\CurrentControlSet\Control\Session Manager\Environment" PROCESSOR_ARCHITECTURE
	${If} ${ARCH} == arm64
	${AndIf} $0 != ARM64
		MessageBox MB_OK|MB_ICONSTOP "This setup program is for PCs with an Arm processor. Download the one that has amd64 in its name." /SD IDOK
		Abort
	${EndIf}
FunctionEnd

; Explorer hands the shortcut to the desktop, so that no browser runs as an administrator.
Function OpenAsThePlayer
	SetShellVarContext all
	Exec '"$WINDIR\explorer.exe" "$SMPROGRAMS\Ghostlan.lnk"'
FunctionEnd

Function un.onInit
	StrCpy $INSTDIR "$PROGRAMFILES64\Ghostlan"
FunctionEnd

Section
	; The new program replaces the old one itself, once the service has stopped.
	SetOutPath "$INSTDIR\setup"
	File /x ghostlan.exe /x ghostlan-relay.exe /x LICENSE.txt "${FILES}/*"
	SetOutPath "$INSTDIR"
	File "${FILES}/LICENSE.txt"

	; These come first, so that a failed install can be removed too.
	WriteUninstaller "$INSTDIR\uninstall.exe"
	WriteRegStr HKLM "${APPS_ENTRY}" DisplayName "Ghostlan"
	WriteRegStr HKLM "${APPS_ENTRY}" Publisher "Ghostlan"
	WriteRegStr HKLM "${APPS_ENTRY}" DisplayIcon "$INSTDIR\uninstall.exe"
	WriteRegStr HKLM "${APPS_ENTRY}" InstallLocation "$INSTDIR"
	WriteRegStr HKLM "${APPS_ENTRY}" UninstallString '"$INSTDIR\uninstall.exe"'
	WriteRegStr HKLM "${APPS_ENTRY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
	WriteRegDWORD HKLM "${APPS_ENTRY}" NoModify 1
	WriteRegDWORD HKLM "${APPS_ENTRY}" NoRepair 1
	SectionGetSize 0 $0
	WriteRegDWORD HKLM "${APPS_ENTRY}" EstimatedSize $0

	DetailPrint "Installing the service. If the network driver must be downloaded, this may take a minute."
	!insertmacro RunService install
	${If} $0 != 0
		SetErrorLevel 1
		Abort "Ghostlan could not be installed. The lines below say why."
	${EndIf}
	WriteRegStr HKLM "${APPS_ENTRY}" DisplayVersion "${VERSION}"

	${If} ${FileExists} "$INSTDIR\wintun.dll"
		StrCpy $Advice "Open Ghostlan from the Start menu to host a room, or to join a friend's. Clicking an invite opens it too.$\r$\n$\r$\nIn a new terminal, ghostlan --help lists the commands."
	${Else}
		StrCpy $Advice "The network driver could not be downloaded, and no room can be joined without it. When this PC is online, open a terminal as administrator and run:$\r$\n$\r$\n    ghostlan service install"
	${EndIf}
SectionEnd

Section Uninstall
	${If} ${FileExists} "$INSTDIR\ghostlanw.exe"
		; A copy does the work, since a running program cannot delete itself.
		CreateDirectory "$INSTDIR\setup"
		CopyFiles /SILENT "$INSTDIR\ghostlanw.exe" "$INSTDIR\setup"
		${If} ${FileExists} "$INSTDIR\wintun.dll"
			CopyFiles /SILENT "$INSTDIR\wintun.dll" "$INSTDIR\setup"
		${EndIf}
		; Without this value, it removes its files and its PATH entry as well.
		DeleteRegValue HKLM "${APPS_ENTRY}" InstallLocation
		!insertmacro RunService uninstall
		${If} $0 != 0
			WriteRegStr HKLM "${APPS_ENTRY}" InstallLocation "$INSTDIR"
			SetErrorLevel 1
			Abort "Ghostlan could not be removed completely. The lines below say why."
		${EndIf}
	${EndIf}
	SetOutPath "$TEMP"
	Delete "$INSTDIR\LICENSE.txt"
	Delete /REBOOTOK "$INSTDIR\uninstall.exe"
	RMDir "$INSTDIR"
	DeleteRegKey HKLM "${APPS_ENTRY}"
SectionEnd
