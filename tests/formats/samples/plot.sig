/*** Spectra Vista SIG Data ***/
name= plot.sig
instrument= HI: 6100001 (HR-1024i)
units= Radiance, Radiance
time= 5/1/2026 11:55:00 AM, 5/1/2026 12:00:00 PM
data= 
990.0  500.00  100.00  20.00
1000.0  500.00  105.00  21.00
995.0  400.00  120.00  30.00
1005.0  400.00  88.00  22.00
