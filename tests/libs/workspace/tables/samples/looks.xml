<?xml version="1.0"?>
<?mso-application progid="Excel.Sheet"?>
<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet">
 <Styles>
  <Style ss:ID="zip"><NumberFormat ss:Format="00000"/></Style>
  <Style ss:ID="rent"><NumberFormat ss:Format="Currency"/></Style>
  <Style ss:ID="share"><NumberFormat ss:Format="Percent"/></Style>
  <Style ss:ID="hours"><NumberFormat ss:Format="[h]:mm"/></Style>
  <Style ss:ID="day"><NumberFormat ss:Format="Short Date"/></Style>
 </Styles>
 <Worksheet ss:Name="Old">
  <Table>
   <Row><Cell><Data ss:Type="String">a</Data></Cell><Cell><Data ss:Type="String">b</Data></Cell></Row>
   <Row><Cell><Data ss:Type="Number">1</Data></Cell><Cell><Data ss:Type="Number">2</Data></Cell></Row>
  </Table>
  <WorksheetOptions xmlns="urn:schemas-microsoft-com:office:excel"><Visible>SheetHidden</Visible></WorksheetOptions>
 </Worksheet>
 <Worksheet ss:Name="S">
  <Table>
   <Row>
    <Cell ss:MergeDown="1"><Data ss:Type="String">Region</Data></Cell>
    <Cell ss:MergeAcross="1"><Data ss:Type="String">Shop</Data></Cell>
    <Cell ss:MergeAcross="1"><Data ss:Type="String">Work</Data></Cell>
    <Cell ss:MergeDown="1"><Data ss:Type="String">Since</Data></Cell>
    <Cell ss:MergeDown="1"><Data ss:Type="String">Ratio</Data></Cell>
   </Row>
   <Row>
    <Cell ss:Index="2"><Data ss:Type="String">Zip</Data></Cell>
    <Cell><Data ss:Type="String">Rent</Data></Cell>
    <Cell><Data ss:Type="String">Share</Data></Cell>
    <Cell><Data ss:Type="String">Hours</Data></Cell>
   </Row>
   <Row>
    <Cell ss:MergeDown="1"><Data ss:Type="String">North</Data></Cell>
    <Cell ss:StyleID="zip"><Data ss:Type="Number">501</Data></Cell>
    <Cell ss:StyleID="rent"><Data ss:Type="Number">1234.5</Data></Cell>
    <Cell ss:StyleID="share"><Data ss:Type="Number">7.4999999999999997E-2</Data></Cell>
    <Cell ss:StyleID="hours"><Data ss:Type="DateTime">1900-01-01T17:15:00.000</Data></Cell>
    <Cell ss:StyleID="day"><Data ss:Type="DateTime">2024-01-05T00:00:00.000</Data></Cell>
    <Cell><Data ss:Type="Error">#DIV/0!</Data></Cell>
   </Row>
   <Row>
    <Cell ss:Index="2" ss:StyleID="zip"><Data ss:Type="Number">10115</Data></Cell>
    <Cell ss:StyleID="rent"><Data ss:Type="Number">-20</Data></Cell>
    <Cell ss:StyleID="share"><Data ss:Type="Number">0.199</Data></Cell>
    <Cell ss:StyleID="hours"><Data ss:Type="DateTime">1899-12-31T08:00:00.000</Data></Cell>
    <Cell ss:StyleID="day"><Data ss:Type="DateTime">2024-02-03T00:00:00.000</Data></Cell>
    <Cell><Data ss:Type="Number">1.234</Data></Cell>
   </Row>
  </Table>
 </Worksheet>
</Workbook>
