Comment: bare soil
Version: 2.3
Instrument: PSR+3500_SN1600001 [3]
Detectors: 512,256,256
Measurement: REFLECTANCE
Date: 05/01/2026,05/01/2026
Time: 11:55:00,12:00:00
Wavelength Range: 400,402
Channels: 3
Columns [4]:
Data:
Wvl	Rad. (Ref.)	Rad. (Target)	Reflect. %
 400.0	2.0E+000	4.0E-001	 20.0000
 401.0	2.0E+000	4.2E-001	 21.0000
 402.0	2.0E+000	4.4E-001	 22.0000
