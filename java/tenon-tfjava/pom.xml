<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.tenon</groupId>
    <artifactId>tenon-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>tenon-tfjava</artifactId>
  <description>Tenon in place of the native library of TensorFlow Java</description>

  <properties>
    <module.name>dev.tenon.tfjava</module.name>
    <!-- These natives serve the classes of 1.5.4 to 1.5.11. Later ones warn of missing classes. -->
    <javacpp.version>1.5.10</javacpp.version>
    <!-- Where JavaCPP looks for the library, and its name for this machine's platform. -->
    <c_api>org/tensorflow/internal/c_api</c_api>
    <javacpp.system>linux</javacpp.system>
    <javacpp.processor>x86_64</javacpp.processor>
    <test.options>-Dorg.bytedeco.javacpp.cachedir=${project.build.directory}/javacpp</test.options>
  </properties>

  <dependencies>
    <!-- JavaCPP's pointer classes have native methods of their own. -->
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>linux-x86_64</classifier>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>linux-arm64</classifier>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>macosx-x86_64</classifier>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>macosx-arm64</classifier>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>javacpp</artifactId>
      <version>${javacpp.version}</version>
      <classifier>windows-x86_64</classifier>
    </dependency>
    <dependency>
      <groupId>org.tensorflow</groupId>
      <artifactId>tensorflow-framework</artifactId>
      <version>${tensorflow.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
    </resources>
  </build>

  <profiles>
    <profile>
      <id>this-machine</id>
      <activation><property><name>!tenon.natives</name></property></activation>
      <build>
        <resources>
          <resource>
            <directory>${tenon.root}/target/release</directory>
            <includes>
              <include>libjnitensorflow.so</include>
              <include>libjnitensorflow.dylib</include>
              <include>jnitensorflow.dll</include>
            </includes>
            <targetPath>${c_api}/${javacpp.system}-${javacpp.processor}</targetPath>
          </resource>
        </resources>
      </build>
    </profile>
    <profile>
      <id>arm64</id>
      <activation><os><arch>aarch64</arch></os></activation>
      <properties><javacpp.processor>arm64</javacpp.processor></properties>
    </profile>
    <profile>
      <id>mac</id>
      <activation><os><family>mac</family></os></activation>
      <properties><javacpp.system>macosx</javacpp.system></properties>
    </profile>
    <profile>
      <id>windows</id>
      <activation><os><family>windows</family></os></activation>
      <properties><javacpp.system>windows</javacpp.system></properties>
    </profile>

    <!-- Each library that a release has built goes under JavaCPP's name for its platform. -->
    <profile>
      <id>release</id>
      <activation><property><name>tenon.natives</name></property></activation>
      <build>
        <resources>
          <resource>
            <directory>${tenon.natives}/linux-x86_64</directory>
            <includes><include>*jnitensorflow.*</include></includes>
            <targetPath>${c_api}/linux-x86_64</targetPath>
          </resource>
          <resource>
            <directory>${tenon.natives}/linux-aarch64</directory>
            <includes><include>*jnitensorflow.*</include></includes>
            <targetPath>${c_api}/linux-arm64</targetPath>
          </resource>
          <resource>
            <directory>${tenon.natives}/mac-x86_64</directory>
            <includes><include>*jnitensorflow.*</include></includes>
            <targetPath>${c_api}/macosx-x86_64</targetPath>
          </resource>
          <resource>
            <directory>${tenon.natives}/mac-aarch64</directory>
            <includes><include>*jnitensorflow.*</include></includes>
            <targetPath>${c_api}/macosx-arm64</targetPath>
          </resource>
          <resource>
            <directory>${tenon.natives}/windows-x86_64</directory>
            <includes><include>*jnitensorflow.*</include></includes>
            <targetPath>${c_api}/windows-x86_64</targetPath>
          </resource>
        </resources>
      </build>
    </profile>

    <!-- The programs in src/clients each need another class path, so Maven only formats them. -->
    <profile>
      <id>lint</id>
      <build>
        <plugins>
          <plugin>
            <groupId>com.diffplug.spotless</groupId>
            <artifactId>spotless-maven-plugin</artifactId>
            <configuration>
              <java>
                <includes><include>src/*/java/**/*.java</include></includes>
              </java>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
