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

  <artifactId>tenon</artifactId>
  <description>Tenon's Java API</description>

  <properties>
    <module.name>dev.tenon</module.name>
    <tenon.natives>${tenon.root}/target/release</tenon.natives>
    <tenon.natives.pattern>*tenon_jni</tenon.natives.pattern>
    <tenon.system>linux</tenon.system>
    <tenon.processor>${os.arch}</tenon.processor>
    <tenon.platform>${tenon.system}-${tenon.processor}</tenon.platform>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
    </dependency>
    <dependency>
      <groupId>org.tensorflow</groupId>
      <artifactId>proto</artifactId>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.jr</groupId>
      <artifactId>jackson-jr-objects</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <!-- The library for this machine, unless a release gives the folder of those that it built. -->
      <resource>
        <directory>${tenon.natives}</directory>
        <includes>
          <include>${tenon.natives.pattern}.so</include>
          <include>${tenon.natives.pattern}.dylib</include>
          <include>${tenon.natives.pattern}.dll</include>
        </includes>
        <targetPath>dev/tenon/native/${tenon.platform}</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <!-- The tests of GPUs once more, on any adapter. Back ends are chosen once in a process. -->
          <execution>
            <id>wgpu</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <includes>
                <include>Gpu*Test</include>
                <include>StressTest</include>
              </includes>
              <excludes>
                <exclude>GpuProcessTest</exclude>
                <exclude>GpuTrustTest</exclude>
              </excludes>
              <skip>${skipWgpuTests}</skip>
              <reportNameSuffix>wgpu</reportNameSuffix>
              <systemPropertyVariables>
                <tenon.backends>wgpu,cpu</tenon.backends>
                <tenon.wgpu.allowSoftware>true</tenon.wgpu.allowSoftware>
              </systemPropertyVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <!-- The platform's name, as LibrarySearch spells it. -->
  <profiles>
    <profile>
      <id>x86_64</id>
      <activation><os><arch>amd64</arch></os></activation>
      <properties><tenon.processor>x86_64</tenon.processor></properties>
    </profile>
    <profile>
      <id>mac</id>
      <activation><os><family>mac</family></os></activation>
      <properties><tenon.system>mac</tenon.system></properties>
    </profile>
    <profile>
      <id>windows</id>
      <activation><os><family>windows</family></os></activation>
      <properties><tenon.system>windows</tenon.system></properties>
    </profile>
    <profile>
      <id>alpine</id>
      <activation><file><exists>/etc/alpine-release</exists></file></activation>
      <properties><tenon.system>linux-musl</tenon.system></properties>
    </profile>
    <profile>
      <id>release</id>
      <activation><property><name>tenon.natives</name></property></activation>
      <properties>
        <tenon.natives.pattern>*/*tenon_jni</tenon.natives.pattern>
        <tenon.platform>.</tenon.platform>
      </properties>
    </profile>
  </profiles>
</project>
